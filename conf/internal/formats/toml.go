package formats

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// What the TOML library may take for a bracket, on which it recurses, and for any other node, in bytes.
const (
	bracketCost = 1024
	nodeCost    = 128
)

// A tomlReader turns TOML into properties. It uses the library's parser and not its decoder,
// which keeps no line numbers and takes time quadratic in the number of tables.
type tomlReader struct {
	*Files
	parser unstable.Parser
	// at is the place of offset, the furthest point reached.
	at     hocon.Origin
	offset int
	// scopes are the document and then each array of tables that is open. table is the path in the last.
	scopes []tomlScope
	table  string
	// empty is set while the last property stands for a table with no keys.
	empty bool
}

// A tomlScope is an array of tables, and the properties of its last element.
type tomlScope struct {
	path       string
	at         hocon.Origin
	properties []Property
	earlier    []*hocon.Value
}

func (f *Files) readTOML(file string, text []byte) ([][]Property, error) {
	t := tomlReader{Files: f, at: hocon.Origin{File: file, Line: 1}}
	cost := 0
	for _, c := range text {
		switch c {
		case '[', '{':
			cost += bracketCost
		case ',', '.':
			cost += nodeCost
		}
	}
	// The library holds one statement at a time, so the cost only has to fit.
	f.spend(hocon.Origin{File: file}, cost)
	f.spend(t.at, -cost)

	t.scopes = []tomlScope{{}}
	for t.parser.Reset(text); f.err == nil && t.parser.NextExpression(); {
		if n := t.parser.Expression(); n.Kind == unstable.KeyValue {
			t.assign(n)
		} else {
			t.beginTable(n)
		}
	}
	if fault, ok := errors.AsType[*unstable.ParserError](t.parser.Error()); ok {
		t.moveTo(cap(text) - cap(fault.Highlight))
		return nil, &hocon.Error{Origin: t.at, Err: fmt.Errorf("not valid TOML: %.200s%s", fault.Message, t.hint())}
	}
	t.leaveScopes("")
	return [][]Property{t.scopes[0].properties}, t.parser.Error()
}

// hint ends the message for a fault in a value that has no quotes.
func (t *tomlReader) hint() string {
	before := t.parser.Data()[:t.offset]
	if line := before[bytes.LastIndexByte(before, '\n')+1:]; bytes.Contains(line, []byte("=")) && !bytes.ContainsAny(line, `"'`) {
		return `; text needs quotes, as in call-timeout = "2s"`
	}
	return ""
}

func (t *tomlReader) moveTo(offset int) {
	if text := t.parser.Data(); t.offset < offset && offset <= len(text) {
		t.at.Line += bytes.Count(text[t.offset:offset], []byte("\n"))
		t.offset = offset
	}
}

func (t *tomlReader) key(n *unstable.Node) string {
	var parts []string
	for part := n.Key(); part.Next(); {
		t.moveTo(int(part.Node().Raw.Offset))
		parts = append(parts, string(part.Node().Data))
	}
	return strings.Join(parts, ".")
}

func (t *tomlReader) assign(n *unstable.Node) {
	s := &t.scopes[len(t.scopes)-1]
	if t.empty {
		s.properties, t.empty = s.properties[:len(s.properties)-1], false
		t.spend(t.at, -valueCost)
	}
	s.properties = t.pair(s.properties, t.table, n, len(t.scopes))
}

func (t *tomlReader) beginTable(n *unstable.Node) {
	path := t.key(n)
	t.admit(t.at, valueCost+len(path), len(t.scopes))
	s := t.leaveScopes(path)
	switch t.table, t.empty = "", false; {
	case n.Kind == unstable.Table:
		t.table, t.empty = s.inner(path), true
		s.properties = append(s.properties, Property{t.table, hocon.NewObject(t.at)})
	case s.path == path && len(t.scopes) > 1:
		t.endElement(s)
	default:
		t.scopes = append(t.scopes, tomlScope{path: path, at: t.at})
	}
}

// leaveScopes ends the arrays that path is not at or under, and returns the scope that it is in.
func (t *tomlReader) leaveScopes(path string) *tomlScope {
	for {
		s := &t.scopes[len(t.scopes)-1]
		if len(t.scopes) == 1 || strings.HasPrefix(path+".", s.path+".") {
			return s
		}
		t.endElement(s)
		t.scopes = t.scopes[:len(t.scopes)-1]
		outer := &t.scopes[len(t.scopes)-1]
		outer.properties = append(outer.properties, Property{outer.inner(s.path), hocon.NewList(s.at, s.earlier...)})
	}
}

func (t *tomlReader) endElement(s *tomlScope) {
	s.earlier, s.properties = append(s.earlier, t.tree(s.at, s.properties, false)), nil
}

func (s *tomlScope) inner(path string) string { return strings.TrimPrefix(path[len(s.path):], ".") }

func (t *tomlReader) pair(all []Property, prefix string, n *unstable.Node, depth int) []Property {
	key, value := join(prefix, t.key(n)), n.Value()
	if !t.admit(t.at, 2*len(key), depth) {
		return all
	}
	if value.Kind == unstable.InlineTable && value.Child() != nil {
		return t.pairs(all, key, value, depth)
	}
	return append(all, Property{key, t.value(value, depth)})
}

func (t *tomlReader) pairs(all []Property, prefix string, table *unstable.Node, depth int) []Property {
	for pairs := table.Children(); t.err == nil && pairs.Next(); {
		all = t.pair(all, prefix, pairs.Node(), depth+1)
	}
	return all
}

// value keeps scalars as text, to be read by the key's own rules.
func (t *tomlReader) value(n *unstable.Node, depth int) *hocon.Value {
	t.moveTo(int(n.Raw.Offset))
	at := t.at
	if !t.admit(at, valueCost+len(n.Data), depth) {
		return nil
	}
	switch n.Kind {
	case unstable.InlineTable:
		return t.tree(at, t.pairs(nil, "", n, depth), false)
	case unstable.Array:
		var items []*hocon.Value
		for item := n.Children(); t.err == nil && item.Next(); {
			items = append(items, t.value(item.Node(), depth+1))
		}
		return hocon.NewList(at, items...)
	case unstable.Integer, unstable.Float:
		return hocon.NewString(at, strings.ReplaceAll(string(n.Data), "_", ""))
	default:
		return hocon.NewString(at, string(n.Data))
	}
}
