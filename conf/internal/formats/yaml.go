package formats

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// visitCost bounds the time spent on aliases and merges that add nothing.
const visitCost = 32

var (
	yamlFault     = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	mavenToken    = regexp.MustCompile(`^( *(?:- +)?(?:[\w.-]+ *: +)?)(@[\w.-]+@(?:[^\s']| +[^\s'#])*)`)
)

func (f *Files) readYAML(file string, text []byte) ([][]Property, error) {
	flat := flattener{Files: f, file: file}
	if flat.reserve(string(text)); f.err != nil {
		return nil, f.err
	}
	defer func() { flat.release(flat.reserved) }()
	text = quoteMavenTokens(text)
	var documents [][]Property
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); f.err == nil; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, yamlError(file, text, err)
		}
		top := document.Content[0]
		if !f.admitDocument(flat.origin(top)) || isNull(top) {
			continue
		}
		if top.Kind != yaml.MappingNode {
			return nil, &hocon.Error{Origin: flat.origin(top), Err: errors.New(`expected "key: value" lines at the top of the document`)}
		}
		documents = append(documents, flat.mapping(nil, "", top, 1, false))
	}
	return documents, f.err
}

// quoteMavenTokens quotes values such as @project.version@. Spring projects keep them
// in their sources for the build to fill in, and until then the file is not YAML.
func quoteMavenTokens(text []byte) []byte {
	quoted := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		if bytes.Count(line, []byte("@")) > 1 {
			line = mavenToken.ReplaceAll(line, []byte("$1'$2'"))
		}
		quoted = append(quoted, line...)
	}
	return quoted
}

// yamlError puts the file and line first.
func yamlError(file string, text []byte, err error) error {
	parts := yamlFault.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	message := parts[2]
	// The name is left out, since it may be a password that lacks its quotes.
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		before, _, _ := bytes.Cut(text, []byte("*"+anchor[1]))
		line, message = 1+bytes.Count(before, []byte("\n")), "an alias has no anchor; quote a value that begins with *"
	} else if strings.Contains(message, "cannot start any token") {
		message += "; indent with spaces, not tabs, and quote a value that begins with @, % or `"
	}
	return &hocon.Error{Origin: hocon.Origin{File: file, Line: line}, Err: errors.New("not valid YAML: " + message)}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// A flattener turns YAML nodes into properties. After an error it does nothing.
type flattener struct {
	*Files
	file string
	// reserved is the memory, in bytes, that is still counted for the YAML library's tree.
	reserved int
}

func (f *flattener) origin(n *yaml.Node) hocon.Origin {
	return hocon.Origin{File: f.file, Line: n.Line}
}

// admit counts work on a node towards the limits.
func (f *flattener) admit(n *yaml.Node, cost, depth int) bool {
	return f.Files.admit(f.origin(n), cost, depth)
}

// mapping appends the properties of a mapping. A key with no value sets nothing.
//
// Nodes take more memory than the properties made from them, so each is freed once it is
// read. shared is set under an anchor, where nodes are kept because an alias may refer to them.
func (f *flattener) mapping(all []Property, prefix string, n *yaml.Node, depth int, shared bool) []Property {
	pairs := f.pairs(n, depth)
	if shared = shared || n.Anchor != "" || slices.ContainsFunc(n.Content, isMerge); !shared {
		n.Content = nil
	}
	for i, p := range pairs {
		if pairs[i] = (pair{}); !shared {
			f.release(entryCost)
		}
		key, value := prefix+strings.TrimSpace(target(p.key).Value), target(p.value)
		switch {
		case !f.admit(p.key, len(key)/2, depth):
			return all
		case isNull(value):
		case value.Kind == yaml.MappingNode && len(value.Content) > 0:
			all = f.mapping(all, key+".", value, depth+1, shared)
		default:
			f.spend(f.origin(p.key), 3*len(key)/2) // It is kept, and copied for placeholders.
			all = append(all, Property{key, f.value(f.origin(p.key), value, depth+1, shared)})
		}
	}
	return all
}

// value keeps scalars as text, so that off, 010 and 1.10 are read by the key's own rules.
func (f *flattener) value(at hocon.Origin, n *yaml.Node, depth int, shared bool) *hocon.Value {
	switch {
	case !f.admit(n, valueCost+len(n.Value), depth):
		return nil
	case n.Kind == yaml.MappingNode:
		return f.tree(at, f.mapping(nil, "", n, depth, shared), false)
	case n.Kind == yaml.SequenceNode:
		shared = shared || n.Anchor != ""
		items := make([]*hocon.Value, len(n.Content))
		for i, item := range n.Content {
			if !shared {
				n.Content[i] = nil
				f.release(entryCost)
			}
			items[i] = f.value(f.origin(item), target(item), depth+1, shared)
		}
		return hocon.NewList(at, items...)
	case n.Tag == "!!int":
		return hocon.NewString(at, strings.ReplaceAll(n.Value, "_", "")) // 60_000
	}
	return hocon.NewString(at, n.Value)
}

type pair struct{ key, value *yaml.Node }

// pairs returns a mapping's own pairs, and those that it lacks from the mappings
// that it merges with <<.
func (f *flattener) pairs(n *yaml.Node, depth int) []pair {
	var own []pair
	var merged []*yaml.Node
	for i := 0; i+1 < len(n.Content) && f.admit(n, visitCost+len(n.Content[i].Value)/visitCost, depth); i += 2 {
		switch key, value := n.Content[i], n.Content[i+1]; {
		case !isMerge(key):
			own = append(own, pair{key, value})
		case target(value).Kind == yaml.SequenceNode:
			f.admit(n, visitCost*len(target(value).Content), depth)
			merged = append(merged, target(value).Content...)
		default:
			merged = append(merged, value)
		}
	}
	if len(merged) == 0 {
		return own
	}
	has := map[string]bool{}
	for _, p := range own {
		has[p.key.Value] = true
	}
	for _, other := range merged {
		if !f.admit(other, visitCost, depth) {
			break
		}
		for _, p := range f.pairs(target(other), depth+1) {
			if !has[p.key.Value] {
				has[p.key.Value], own = true, append(own, p)
			}
		}
	}
	return own
}
