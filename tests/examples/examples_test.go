// Package examples_test checks the examples of every module in the repository.
package examples_test

import (
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// go/doc makes a program of an example only if its own file has all that it uses.
// That program is what readers of the documentation see and copy.
func TestExamplesAreWhole(t *testing.T) {
	examples := 0
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return err
		}
		for _, example := range doc.Examples(file) {
			examples++
			if example.Play == nil {
				t.Errorf("%s: Example%s needs something from another file", path, example.Name)
			}
		}
		return nil
	})
	if err != nil || examples == 0 {
		t.Fatalf("found %d examples: %v", examples, err)
	}
}
