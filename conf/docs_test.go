package conf

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile("../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

func TestManualGivesTheDefaultsOfReferenceConf(t *testing.T) {
	tree, err := hocon.Load(hocon.Text("reference.conf", referenceConf))
	if err != nil {
		t.Fatal(err)
	}
	cell := func(v *hocon.Value) string {
		switch {
		case v.Kind() == hocon.List && v.Len() == 0:
			return " `[]` "
		case v.Text() == "":
			return " "
		}
		return " `" + v.Text() + "` "
	}
	page := readPage(t, "configuration.md")
	var inReference []string
	for name, v := range tree.Get(nativeRoot, defaultID).Fields() {
		inReference = append(inReference, name)
		if row := "\n| `" + name + "` |" + cell(v) + "|" + cell(tree.Get("presets", "adaptive", name)) + "|" + cell(tree.Get("presets", "hystrix", name)) + "|"; !strings.Contains(page, row) {
			t.Errorf("no row begins %q", row)
		}
	}
	if want := keyNames()[:len(keys)]; !slices.Equal(inReference, want) || len(keys)+1 != reflect.TypeFor[Settings]().NumField() {
		t.Errorf("reference.conf has %v, but the keys are %v, and each needs a field, and window two", inReference, want)
	}

	defaults, _, err := readReference()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(defaults.panel)) {
		if row := "\n| `" + name + "` |" + cell(tree.Get(strings.Split(panelRoot+"."+name, ".")...)) + "|"; !strings.Contains(page, row) {
			t.Errorf("no row begins %q", row)
		}
	}
	_, tables, _ := strings.Cut(page, "\n## Keys")
	tables, _, _ = strings.Cut(tables, "\n## Pools")
	if rows, want := strings.Count(tables, "\n| `"), len(keys)+len(defaults.panel); rows != want {
		t.Errorf("the tables have %d rows, want %d", rows, want)
	}
}

func TestSamplesInTheManualLoad(t *testing.T) {
	samples := regexp.MustCompile("(?s)```(hocon|yaml)\n(.*?)```").FindAllStringSubmatch(readPage(t, "configuration.md")+readPage(t, "migrating.md"), -1)
	if len(samples) == 0 {
		t.Fatal("no samples were found")
	}
	for _, sample := range samples {
		name, text := "sample."+sample[1], sample[2]
		if cfg, err := LoadFS(fstest.MapFS{name: {Data: []byte(text)}}, name); err != nil {
			t.Errorf("%s%v", text, err)
		} else if warnings := cfg.Warnings(); len(warnings) > 0 {
			t.Errorf("%s%v", text, warnings)
		}
	}
}

func TestMigrationGuideHasEveryProperty(t *testing.T) {
	page := readPage(t, "migrating.md")
	for _, s := range slices.Concat(hystrix.sections, resilience4j.sections, blackdoor.sections) {
		for _, name := range s.keys.names() {
			if !strings.Contains(page, "`"+name+"`") && !strings.HasSuffix(name, "AspectOrder") {
				t.Errorf("%s is missing", name)
			}
		}
	}
}
