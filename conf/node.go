package conf

import (
	"iter"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
)

// A node is a value and its path, which is joined with dots, so that it does not
// matter where the author split or quoted it.
type node struct {
	*hocon.Value
	path string
	// The section is nil for a value that is under none.
	dialect    *dialect
	section    *section
	rootLength int
}

// sectionsByRoot has each section under its relaxed path, and aboveRoots the paths that lead to one.
var sectionsByRoot, aboveRoots = func() (map[string]node, map[string]bool) {
	sections, above := map[string]node{}, map[string]bool{}
	for _, d := range dialects {
		for _, s := range d.sections {
			root := formats.Relax(s.path)
			sections[root] = node{dialect: d, section: s}
			for path, _, more := cutLast(root); more; path, _, more = cutLast(path) {
				above[path] = true
			}
		}
	}
	return sections, above
}()

// locate finds the innermost section that contains path. above reports whether path is a prefix of a section's root.
func locate(path string) (n node, above bool) {
	for parts, head := 1, ""; head != path && (parts == 1 || above); parts++ {
		if head = leadingParts(path, parts); len(head) > maxRootLength {
			above = false
			break
		}
		spelt := formats.Relax(head)
		if found, ok := sectionsByRoot[spelt]; ok {
			n = found
			n.rootLength = len(head)
		}
		above = aboveRoots[spelt]
	}
	n.path = path
	return n, above
}

func leadingParts(path string, count int) string {
	parts := strings.SplitN(path, ".", count+1)
	return strings.Join(parts[:min(count, len(parts))], ".")
}

// roots yields the sections of a tree, and the values beside them.
func roots(tree *hocon.Value) iter.Seq[node] {
	var walk func(object *hocon.Value, prefix string, yield func(node) bool) bool
	walk = func(object *hocon.Value, prefix string, yield func(node) bool) bool {
		for name, v := range object.Fields() {
			n, above := locate(prefix + name)
			n.Value = v
			if (!above || v.Kind() != hocon.Object) && !yield(n) || above && !walk(v, n.path+".", yield) {
				return false
			}
		}
		return true
	}
	return func(yield func(node) bool) { walk(tree, "", yield) }
}

// nodeOf returns a node for the place where e was written.
func nodeOf(e *entry) node {
	return node{Value: hocon.NewObject(hocon.Origin{File: e.origin.name, Line: int(e.origin.line)}), path: e.written}
}

func (n node) with(v *hocon.Value, path string) node {
	n.Value, n.path = v, path
	return n
}

func (n node) root() string { return n.path[:n.rootLength] }

// rest is the path below the root.
func (n node) rest() string { return strings.TrimPrefix(n.path[n.rootLength:], ".") }

func (n node) isEmptyBlock() bool { return n.Kind() == hocon.Object && n.Len() == 0 }

func (n node) isKey() bool {
	p, _, _ := n.section.keys.find(n.rest())
	return p != nil
}

func originOf(v *hocon.Value) origin { return origin{v.Origin().File, int32(v.Origin().Line)} }

func cutLast(path string) (before, last string, found bool) {
	dot := strings.LastIndexByte(path, '.')
	return path[:max(dot, 0)], path[dot+1:], dot >= 0
}
