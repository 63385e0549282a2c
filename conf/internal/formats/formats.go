// Package formats turns YAML, .properties, TOML and Go maps into trees for package
// hocon to merge. The first two are read as Spring Boot does: several documents in a
// file, and bracketed keys. All may have dotted keys and ${name:default} placeholders.
// It knows nothing of breakers.
package formats

import (
	"cmp"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/input"
	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

const (
	shallowParts = 3
	maxDocuments = 10_000
	// maxMemoryMiB bounds the files of one load together.
	maxMemoryMiB = 88
)

// What things count towards maxMemoryMiB besides their text, in bytes.
const (
	valueCost  = 320
	objectCost = 160
	partCost   = 16
)

// Property is one value under its whole key, joined with dots.
type Property struct {
	Key   string
	Value *hocon.Value
}

// Files is the files of one load. The zero value is ready to use.
type Files struct {
	// FS holds the files. If it is nil they are on the disk.
	FS fs.FS
	// Shallow leaves the ends of keys joined with dots. Only HOCON's substitutions
	// need every part nested, which doubles the time of a load.
	Shallow bool

	// Clashes are keys that one document gives two values.
	Clashes [][2]Property
	// ForProfiles are the documents that were left out.
	ForProfiles [][]Property
	// LostCase is set by a map with no upper-case key, which is how viper leaves every map.
	LostCase bool

	// texts are the strings of the documents that apply, for placeholders.
	texts           []keyAndText
	size, documents int
	memory          quota.Memory
	// err is the first limit that was passed. Nothing more is read after it.
	err error
}

type keyAndText struct{ key, text string }

// spend counts bytes towards maxMemoryMiB, and reports whether the work may go on.
func (f *Files) spend(at hocon.Origin, bytes int) bool {
	f.memory.What, f.memory.MiB = "keys and values in YAML, TOML, properties or a map", maxMemoryMiB
	if err := f.memory.Spend(bytes); err != nil {
		f.fail(at, err)
	}
	return f.err == nil
}

func (f *Files) fail(at hocon.Origin, err error) {
	if f.err == nil {
		f.err = &hocon.Error{Origin: at, Err: err}
	}
}

// admit counts work at some depth towards the limits, and reports whether it may go on.
func (f *Files) admit(at hocon.Origin, bytes, depth int) bool {
	if depth > hocon.MaxDepth+1 {
		f.fail(at, fmt.Errorf("%w: more than %d levels of nesting, or a value inside itself", hocon.ErrLimit, hocon.MaxDepth))
	}
	return f.spend(at, bytes)
}

// admitDocument counts a document, even an empty one, and reports whether the work may go on.
func (f *Files) admitDocument(at hocon.Origin) bool {
	if f.documents++; f.documents > maxDocuments {
		f.fail(at, fmt.Errorf("%w: more than %d documents", hocon.ErrLimit, maxDocuments))
	}
	return f.err == nil
}

var readers = map[string]func(f *Files, file string, text []byte) (documents [][]Property, err error){
	".yml": (*Files).readYAML, ".yaml": (*Files).readYAML, ".properties": (*Files).readProperties, ".toml": (*Files).readTOML,
}

func extension(file string) string { return strings.ToLower(filepath.Ext(file)) }

// Reads reports whether a file's name says that it is in one of this package's formats.
func Reads(file string) bool { return readers[extension(file)] != nil }

// IsHOCON reports whether a file is read as HOCON, which is the format of any name with no other.
func IsHOCON(file string) bool { return !Reads(file) && extension(file) != ".json" }

func join(prefix, key string) string {
	if prefix == "" {
		return key
	}
	return prefix + "." + key
}

// Read returns the documents of a file that apply, in order.
func (f *Files) Read(file string) ([]hocon.Source, error) {
	if f.err != nil {
		return nil, nil // The file that passed the limit has said so.
	}
	text, err := f.readAll(file)
	if err != nil {
		return nil, &hocon.Error{Origin: hocon.Origin{File: file}, Err: err}
	}
	documents, err := readers[extension(file)](f, file, text)
	if err = cmp.Or(f.err, err); err != nil {
		return nil, err
	}
	var sources []hocon.Source
	for _, document := range documents {
		if extension(file) != ".toml" { // In TOML, brackets in a key are just part of an id.
			document = gatherLists(document)
		}
		if i := slices.IndexFunc(document, namesProfile); i >= 0 {
			// A mistyped active:dev would otherwise pass for a profile, and hide the whole document.
			if v := document[i].Value; strings.Contains(v.Text(), ":") && !strings.Contains(v.Text(), "${") {
				return nil, &hocon.Error{Origin: v.Origin(), Err: fmt.Errorf("%s: %.200q is no profile; a key needs a plain space after its colon", document[i].Key, v.Text())}
			}
			f.ForProfiles = append(f.ForProfiles, document)
			continue
		}
		sources = append(sources, f.source(file, document))
	}
	return sources, f.err
}

func (f *Files) source(file string, document []Property) hocon.Source {
	for _, p := range document {
		if p.Value.Kind() == hocon.String {
			f.texts = append(f.texts, keyAndText{p.Key, p.Value.Text()})
		}
	}
	f.noteClashes(document)
	return hocon.Tree(f.tree(hocon.Origin{File: file}, document, f.Shallow))
}

// readAll returns the file as UTF-8.
func (f *Files) readAll(file string) ([]byte, error) {
	text, _, err := input.Read(f.FS, file, hocon.MaxInput-f.size+1)
	if err != nil {
		return nil, err
	}
	size, decoder := len(text), transform.Transformer(transform.Nop)
	if extension(file) == ".properties" {
		decoder = unicode.UTF8.NewDecoder()
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(decoder), text)
	if f.size += max(size, len(text)); f.size > hocon.MaxInput {
		return nil, fmt.Errorf("%w: more than %d MiB of input", hocon.ErrLimit, hocon.MaxInput>>20)
	}
	return text, err
}

func namesProfile(p Property) bool {
	return strings.HasPrefix(p.Key, "spring.") &&
		(p.Key == "spring.profiles" || strings.HasPrefix(Relax(p.Key), "spring.config.activate.on"))
}

func (f *Files) noteClashes(document []Property) {
	seen := make(map[string]*hocon.Value, len(document))
	for _, p := range document {
		if earlier, ok := seen[p.Key]; ok && !reflect.DeepEqual(earlier.Any(), p.Value.Any()) {
			f.Clashes = append(f.Clashes, [2]Property{{p.Key, earlier}, p})
		}
		seen[p.Key] = p.Value
	}
}

// tree nests properties. It returns nil after a limit.
func (f *Files) tree(at hocon.Origin, properties []Property, shallow bool) *hocon.Value {
	objects := map[string]bool{}
	fields := make([]hocon.Field, len(properties))
	for i, p := range properties {
		// Past the deepest level the rest stays one key, for the loader to refuse.
		parts := hocon.MaxDepth + 2
		// A key that ends in a digit may be an element of a list.
		if shallow && strings.Count(p.Key, ".") < hocon.MaxDepth && strings.TrimRight(p.Key, "0123456789") == p.Key {
			parts = shallowParts
		}
		path := strings.SplitN(p.Key, ".", min(parts, strings.Count(p.Key, ".")+1))
		cost, parent := partCost*len(path), p.Key
		for _, part := range slices.Backward(path[1:]) {
			if parent = parent[:len(parent)-len(part)-1]; objects[parent] {
				break
			}
			objects[parent], cost = true, cost+objectCost
		}
		if !f.spend(p.Value.Origin(), cost) {
			return nil
		}
		fields[i] = hocon.Field{Path: path, Value: p.Value}
	}
	// Spring lets a key have both a value and keys beneath it. A tree cannot, and
	// keeps the latter; placeholders still find the value.
	slices.SortStableFunc(fields, func(a, b hocon.Field) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	return hocon.NewObject(at, fields...)
}
