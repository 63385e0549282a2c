package hocon

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/breakerpanel/breakerpanel/conf/internal/input"
	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

// reader finds, reads and parses the inputs of one load, and holds them to the limits that they share.
type reader struct {
	// fsys is nil for the disk.
	fsys fs.FS
	// source is the index of the source that is being read.
	source int
	// parts is the last [Origin.Part] that was given out.
	parts int
	// opened has every file that was looked for, so that one which is included twice is read once.
	opened table[*content]
	// stack has the files that are being parsed, outermost first.
	stack           []*content
	bytes, includes int
	memory          quota.Memory
}

// content is what was found under a name.
type content struct {
	name string
	data []byte
	// info is nil for text that did not come from a file.
	info    fs.FileInfo
	missing error
}

func (r *reader) read(source Source, index int) node {
	r.source = index
	if source.kind == treeSource {
		return r.adopt(source.tree)
	}
	at := place{file: &file{name: source.name, source: index}}
	c := &content{name: source.name, data: source.text}
	if source.kind == fileSource {
		if c = r.open(at, source.name); c.missing != nil {
			at.fail("%w", c.missing)
		}
	}
	root := &objectNode{at: place{at.file, 1}}
	r.parse(at, c, position{}, root)
	return root
}

// open reads a file for the source or include statement at the given place.
func (r *reader) open(at place, path string) *content {
	if c := r.opened.get(path); c != nil {
		return c
	}
	c := &content{name: path}
	r.opened.add(path, c)
	r.spend(at, valueCost+2*len(path))
	var err error
	switch c.data, c.info, err = input.Read(r.fsys, path, MaxInput-r.bytes+1); {
	case err == nil:
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		c.missing = err
	case at.line == 0:
		at.fail("%w", err)
	default:
		at.fail("cannot include %s: %w", quote(path), err)
	}
	return c
}

func (r *reader) files() []string {
	var paths []string
	for _, e := range r.opened.entries {
		paths = append(paths, e.key)
	}
	return paths
}

// parse adds the fields of c to into. from is the source or include statement that asked for c.
func (r *reader) parse(from place, c *content, where position, into *objectNode) {
	if r.bytes += len(c.data); r.bytes > MaxInput {
		from.failLimit("more than %d MiB of input", MaxInput>>20)
	}
	at := place{r.nextPart(c.name, where.scope), 1}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), c.data)
	if err != nil {
		at.fail("%w", err)
	}
	r.stack = append(r.stack, c)
	p := parser{scanner: scanner{string(data), at}, position: where, reader: r, includedInList: where.inList}
	switch strings.ToLower(filepath.Ext(c.name)) {
	case ".properties":
		p.properties(into)
	case ".json":
		checkJSON(at, data)
		p.document(into)
	default:
		p.document(into)
	}
	r.stack = r.stack[:len(r.stack)-1]
}

func (r *reader) nextPart(name string, scope []string) *file {
	r.parts++
	return &file{name: name, source: r.source, part: r.parts, scope: scope}
}

// checkJSON refuses what only HOCON allows. The rest means the same in both, so one parser serves.
func checkJSON(at place, data []byte) {
	if json.Valid(data) {
		return
	}
	err := json.Unmarshal(data, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		at.line += strings.Count(string(data[:max(syntax.Offset-1, 0)]), "\n")
	}
	at.fail("not valid JSON: %w", err)
}

func (r *reader) spend(at place, bytes int) { at.spend(&r.memory, bytes) }

// adopt checks a finished tree against the limits and returns a copy whose origins name the current source.
func (r *reader) adopt(root *Value) *Value {
	switch root.Kind() {
	case Missing:
		return NewObject(Origin{Source: r.source})
	case Object:
	default:
		root.at.fail("the root must be an object, not %s", root.describe())
	}
	root.at.checkExpansion(root.body.size)
	var last *file
	var clone func(v *Value, depth int) *Value
	clone = func(v *Value, depth int) *Value {
		r.spend(v.at, valueCost)
		if name := v.Origin().File; last == nil || last.name != name {
			last = r.nextPart(name, nil)
		}
		c := &Value{at: place{last, v.at.line}, kind: v.kind, text: v.text, body: v.body}
		if v.kind == List || v.kind == Object {
			v.at.checkDepth(depth)
			r.spend(v.at, containerCost)
			c.body = &body{fields: sameKeys[*Value](v.body.fields)}
			for _, item := range v.body.items {
				c.body.addItem(clone(item, depth+1))
			}
			for i, e := range v.body.fields.entries {
				c.body.setField(i, clone(e.value, depth+1))
			}
		}
		return c
	}
	return clone(root, 0)
}
