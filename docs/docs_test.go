// Package docs_test keeps the manual true to the code.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf"
)

// read returns the text of the repository's files with the given extension.
func read(t *testing.T, extension string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension || strings.Contains(path, "testdata") {
			return err
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatal("no files: ", err)
	}
	return files
}

func eachBlock(t *testing.T, language string, check func(page, block string)) {
	t.Helper()
	for page, text := range read(t, ".md") {
		for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
			check(page, match[1])
		}
	}
}

func TestGoBlocksAreCompiledCode(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var sources strings.Builder
	for _, code := range read(t, ".go") {
		sources.WriteString(squeeze(code))
	}
	eachBlock(t, "go", func(page, block string) {
		if !strings.Contains(sources.String(), squeeze(block)) {
			t.Errorf("%s has code that is in no Go file:\n%s", page, block)
		}
	})
}

func TestHOCONBlocksLoad(t *testing.T) {
	eachBlock(t, "hocon", func(page, block string) {
		if _, err := conf.Parse(block); err != nil {
			t.Errorf("%s: %v\n%s", page, err, block)
		}
	})
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := read(t, ".md")
	anchor := strings.NewReplacer(" ", "-", "`", "", ",", "", "'", "", ":", "", ".", "", "/", "")
	for page, text := range pages {
		for _, link := range regexp.MustCompile(`(?:^|\W)\[[^]]*\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(target)
			if err != nil || link[2] != "" && !strings.Contains(anchor.Replace(strings.ToLower(pages[target])), "#-"+link[2]+"\n") {
				t.Errorf("%s has a broken link %s", page, link[0])
			}
		}
	}
}
