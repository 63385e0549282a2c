// Package spring reads YAML and .properties files as Spring Boot does: several
// documents in a file, dotted and bracketed keys, and ${name:default}
// placeholders. It knows nothing of breakers.
package spring

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

const (
	shallowParts = 3
	// maxParts and maxDocuments bound memory where the size of the input does not:
	// two bytes of it can make an object.
	maxParts     = 1_000_000
	maxDocuments = 10_000
)

func tooMany(at hocon.Origin, limit int, what string) error {
	return &hocon.Error{Origin: at, Err: fmt.Errorf("%w: more than %d %s", hocon.ErrLimit, limit, what)}
}

// Property is one value under its whole key, joined with dots.
type Property struct {
	Key   string
	Value *hocon.Value
}

// Files is the files of one load. The zero value is ready to use.
type Files struct {
	// Shallow leaves the ends of keys joined with dots. Only HOCON's substitutions
	// need every part nested, which doubles the time of a load.
	Shallow bool

	// Clashes are keys that one YAML document gives two values.
	Clashes [][2]Property
	// ForProfiles are the documents that were left out.
	ForProfiles [][]Property

	applied     [][]Property
	size, parts int
}

// Reads reports whether a file's name says that it is in one of Spring's formats.
func Reads(file string) bool {
	ext := filepath.Ext(file)
	return isProperties(file) || strings.EqualFold(ext, ".yml") || strings.EqualFold(ext, ".yaml")
}

func isProperties(file string) bool { return strings.EqualFold(filepath.Ext(file), ".properties") }

// Read returns the documents of a file that apply, in order.
func (f *Files) Read(file string) ([]hocon.Source, error) {
	text, err := f.readAll(file)
	if err != nil {
		if pathError, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathError.Err
		}
		return nil, &hocon.Error{Origin: hocon.Origin{File: file}, Err: err}
	}
	read := readYAML
	if isProperties(file) {
		read = readProperties
	}
	documents, err := read(file, text)
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		if f.parts += countParts(document); f.parts > maxParts {
			return nil, tooMany(hocon.Origin{File: file}, maxParts, "keys and parts of keys")
		}
	}
	var sources []hocon.Source
	for _, document := range documents {
		document = gatherLists(document)
		if i := slices.IndexFunc(document, namesProfile); i >= 0 {
			// A mistyped active:dev would otherwise pass for a profile, and hide the whole document.
			if v := document[i].Value; strings.Contains(v.Text(), ":") && !strings.Contains(v.Text(), "${") {
				return nil, &hocon.Error{Origin: v.Origin(), Err: fmt.Errorf("%s: %.200q is no profile; a key needs a plain space after its colon", document[i].Key, v.Text())}
			}
			f.ForProfiles = append(f.ForProfiles, document)
			continue
		}
		f.applied = append(f.applied, document)
		f.noteClashes(document)
		sources = append(sources, hocon.Tree(tree(hocon.Origin{File: file}, document, f.Shallow)))
	}
	return sources, nil
}

func (f *Files) readAll(file string) ([]byte, error) {
	// Even opening a named pipe can block for ever.
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	text, err := io.ReadAll(io.LimitReader(opened, int64(hocon.MaxInput-f.size)+1))
	if f.size += len(text); f.size > hocon.MaxInput {
		return nil, fmt.Errorf("%w: more than %d MiB of input", hocon.ErrLimit, hocon.MaxInput>>20)
	}
	return text, err
}

// countParts estimates the work of nesting a document. Parts that a key shares with
// the one before make no new object, and count for little.
func countParts(document []Property) (parts int) {
	const sharedPerPart = 8
	previous := ""
	for _, p := range document {
		same := 0
		for same < min(len(previous), len(p.Key)) && previous[same] == p.Key[same] {
			same++
		}
		parts += 1 + strings.Count(p.Key[same:], ".") + strings.Count(p.Key[:same], ".")/sharedPerPart
		previous = p.Key
	}
	return parts
}

func namesProfile(p Property) bool {
	return strings.HasPrefix(p.Key, "spring.") &&
		(p.Key == "spring.profiles" || strings.HasPrefix(Relax(p.Key), "spring.config.activate.on"))
}

func (f *Files) noteClashes(document []Property) {
	seen := make(map[string]Property, len(document))
	for _, p := range document {
		if earlier, ok := seen[p.Key]; ok && fmt.Sprint(earlier.Value.Any()) != fmt.Sprint(p.Value.Any()) {
			f.Clashes = append(f.Clashes, [2]Property{earlier, p})
		}
		seen[p.Key] = p
	}
}

func tree(at hocon.Origin, properties []Property, shallow bool) *hocon.Value {
	fields := make([]hocon.Field, len(properties))
	for i, p := range properties {
		// Past the deepest level the rest stays one key, for the loader to refuse.
		parts := hocon.MaxDepth + 2
		// A key that ends in a digit may be an element of a list.
		if shallow && strings.Count(p.Key, ".") < hocon.MaxDepth && strings.TrimRight(p.Key, "0123456789") == p.Key {
			parts = shallowParts
		}
		fields[i] = hocon.Field{Path: strings.SplitN(p.Key, ".", parts), Value: p.Value}
	}
	// Spring lets a key have both a value and keys beneath it. A tree cannot, and
	// keeps the latter; placeholders still find the value.
	slices.SortStableFunc(fields, func(a, b hocon.Field) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	return hocon.NewObject(at, fields...)
}

var (
	indexed = regexp.MustCompile(`^(.+)\[(\d{1,9})\]$`)
	// Spring writes a part of a key in brackets to keep its punctuation.
	bracketed = regexp.MustCompile(`\.?\[((?:[^\[\]]|\[\])+)\](\.|$)`)
)

// gatherLists makes one list of key[0], key[1] and so on, and drops other brackets.
func gatherLists(document []Property) []Property {
	type item struct {
		index int
		value *hocon.Value
	}
	lists := map[string][]item{}
	gathered := make([]Property, 0, len(document))
	for _, p := range document {
		if !strings.Contains(p.Key, "[") {
			gathered = append(gathered, p)
			continue
		}
		match := indexed.FindStringSubmatch(p.Key)
		if match == nil {
			gathered = append(gathered, Property{unbracket(p.Key), p.Value})
			continue
		}
		key := unbracket(match[1])
		if lists[key] == nil {
			gathered = append(gathered, Property{Key: key})
		}
		index, _ := strconv.Atoi(match[2])
		lists[key] = append(lists[key], item{index, p.Value})
	}
	for i, p := range gathered {
		if p.Value != nil {
			continue
		}
		var values []*hocon.Value
		for _, it := range slices.SortedStableFunc(slices.Values(lists[p.Key]), func(a, b item) int { return cmp.Compare(a.index, b.index) }) {
			values = append(values, it.value)
		}
		gathered[i].Value = hocon.NewList(values[0].Origin(), values...)
	}
	return gathered
}

func unbracket(key string) string {
	return strings.TrimPrefix(bracketed.ReplaceAllString(key, ".$1$2"), ".")
}
