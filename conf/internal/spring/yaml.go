package spring

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

const (
	// A file may come to this much, as whole keys and values, plus expansionRatio
	// times its own size. Aliases and long prefixes could otherwise multiply it
	// without bound.
	expansionAllowance = 8 << 20
	expansionRatio     = 8
	// nodeSize is what a node counts besides its text.
	nodeSize = 16
	// maxMarks bounds the library's own tree, which takes hundreds of bytes for
	// each two of input before anything here can stop it.
	maxMarks = 1_000_000
)

var (
	yamlFault     = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	mavenToken    = regexp.MustCompile(`^( *(?:- +)?(?:[\w.-]+ *: +)?)(@[\w.-]+@(?:[^\s']| +[^\s'#])*)`)
)

func readYAML(file string, text []byte) ([][]Property, error) {
	marks := 0
	for _, mark := range []string{",", ":", "?", "[", "{", "- ", "-\t", "-\r", "-\n"} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > maxMarks {
		return nil, tooMany(hocon.Origin{File: file}, maxMarks, "colons, commas, brackets and list dashes")
	}
	text = quoteMavenTokens(text)
	f := flattener{file: file, room: expansionAllowance + expansionRatio*len(text)}
	var documents [][]Property
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, yamlError(file, text, err)
		}
		top := document.Content[0]
		if isNull(top) {
			continue
		}
		if len(documents) == maxDocuments {
			return nil, tooMany(f.origin(top), maxDocuments, "documents")
		}
		if top.Kind != yaml.MappingNode {
			return nil, &hocon.Error{Origin: f.origin(top), Err: errors.New(`expected "key: value" lines at the top of the document`)}
		}
		properties := f.mapping(nil, "", top, 1)
		if f.err != nil {
			return nil, f.err
		}
		documents = append(documents, properties)
	}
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
	file string
	room int
	err  error
}

func (f *flattener) origin(n *yaml.Node) hocon.Origin {
	return hocon.Origin{File: f.file, Line: n.Line}
}

// admit counts a node towards the limits.
func (f *flattener) admit(n *yaml.Node, size, depth int) bool {
	f.room -= nodeSize + size
	switch {
	case f.err != nil:
	case depth > hocon.MaxDepth+1:
		f.err = &hocon.Error{Origin: f.origin(n), Err: fmt.Errorf("%w: more than %d levels of nesting, or an alias inside its own anchor", hocon.ErrLimit, hocon.MaxDepth)}
	case f.room < 0:
		f.err = &hocon.Error{Origin: f.origin(n), Err: fmt.Errorf("%w: keys and aliases expand too far", hocon.ErrLimit)}
	}
	return f.err == nil
}

// mapping appends the properties of a mapping. A key with no value sets nothing.
func (f *flattener) mapping(all []Property, prefix string, n *yaml.Node, depth int) []Property {
	for _, p := range f.pairs(n, depth) {
		key, value := prefix+strings.TrimSpace(target(p.key).Value), target(p.value)
		switch {
		case !f.admit(p.key, len(key), depth):
			return all
		case isNull(value):
		case value.Kind == yaml.MappingNode && len(value.Content) > 0:
			all = f.mapping(all, key+".", value, depth+1)
		default:
			all = append(all, Property{key, f.value(f.origin(p.key), value, depth+1)})
		}
	}
	return all
}

// value keeps scalars as text, so that off, 010 and 1.10 are read by the key's own rules.
func (f *flattener) value(at hocon.Origin, n *yaml.Node, depth int) *hocon.Value {
	switch {
	case !f.admit(n, len(n.Value), depth):
		return nil
	case n.Kind == yaml.MappingNode:
		return tree(at, f.mapping(nil, "", n, depth), false)
	case n.Kind == yaml.SequenceNode:
		items := make([]*hocon.Value, len(n.Content))
		for i, item := range n.Content {
			items[i] = f.value(f.origin(item), target(item), depth+1)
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
	for i := 0; i+1 < len(n.Content) && f.admit(n, 0, depth); i += 2 {
		switch key, value := n.Content[i], n.Content[i+1]; {
		case !isMerge(key):
			own = append(own, pair{key, value})
		case target(value).Kind == yaml.SequenceNode:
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
		if !f.admit(other, 0, depth) {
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
