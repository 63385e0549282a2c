package hocon

import (
	"cmp"
	"io/fs"
	"os"

	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

// Source is one input of a load.
type Source struct {
	name string
	text []byte
	tree *Value
	kind sourceKind
}

type sourceKind uint8

const (
	textSource sourceKind = iota
	fileSource
	treeSource
)

// File is a file that must exist. A name that ends in .json or .properties is read by that format's rules.
func File(path string) Source { return Source{name: path, kind: fileSource} }

// Text is read as if it were the contents of a file with this name. Its includes are relative to the name's folder.
func Text(name string, text []byte) Source { return Source{name: cmp.Or(name, "input"), text: text} }

// Tree is an object that was built with [NewObject] or loaded earlier. Its values keep their files and lines.
func Tree(object *Value) Source { return Source{tree: object, kind: treeSource} }

// Loader holds the options of a load. The zero value is ready to use.
type Loader struct {
	// FS holds the files and all that they include. If it is nil they are on the disk.
	FS fs.FS
	// Fallback is an object of defaults that lies beneath the sources. Substitutions, self-references and += see it, but
	// it is left out of the result. Fields that a substitution copies from it have [FallbackSource] in their origin.
	Fallback *Value
	// LookupEnv answers substitutions that the configuration does not. If nil, it is [os.LookupEnv].
	LookupEnv func(name string) (string, bool)
	// Lenient turns a value that cannot be worked out (an undefined substitution, a cycle of them, or values that cannot
	// be joined) into an [Unresolved] one. Bad syntax, a failed include and a limit still fail the load.
	Lenient bool
	// OnSubstitution, if set, is called with the path of each substitution that is resolved, joined with dots.
	OnSubstitution func(path string)
}

// Load merges the sources, later ones winning, and then resolves substitutions. The root is always an object.
//
// It also returns, even with an error, the path of every file that it read or looked for and did not find, each once.
// Those are the files to watch for a change.
func (l Loader) Load(sources ...Source) (root *Value, files []string, err error) {
	in := reader{fsys: l.FS, memory: quota.Memory{What: "values and copies of values", MiB: maxMemoryMiB}}
	root, err = l.load(&in, sources)
	in.memory.Done()
	return root, in.files(), err
}

func (l Loader) load(in *reader, sources []Source) (_ *Value, err error) {
	defer catch(&err)
	r := resolver{memory: &in.memory, lookupEnv: l.LookupEnv, lenient: l.Lenient, onSubstitution: l.OnSubstitution, earlierObjects: map[slotLookup]*object{}}
	if r.lookupEnv == nil {
		r.lookupEnv = os.LookupEnv
	}
	in.source = FallbackSource
	fallback := in.adopt(l.Fallback)
	r.root.definitions = []node{fallback}
	for i, source := range sources {
		r.root.definitions = append(r.root.definitions, in.read(source, i))
	}
	root := r.finish(r.evaluate(nil, &r.root), 0)
	if root.Err() != nil && !l.Lenient {
		return nil, root.Err()
	}
	return cmp.Or(without(root, fallback), NewObject(Origin{})), nil
}

// Load is [Loader.Load] with the default options.
func Load(sources ...Source) (*Value, error) {
	root, _, err := Loader{}.Load(sources...)
	return root, err
}
