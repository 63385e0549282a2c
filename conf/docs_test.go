package conf

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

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
	samples := regexp.MustCompile("(?s)```hocon\n(.*?)```").FindAllStringSubmatch(readPage(t, "configuration.md")+readPage(t, "migrating.md"), -1)
	if len(samples) == 0 {
		t.Fatal("no samples were found")
	}
	for _, sample := range samples {
		if cfg, err := Parse(sample[1]); err != nil {
			t.Errorf("%s%v", sample[1], err)
		} else if warnings := cfg.Warnings(); len(warnings) > 0 {
			t.Errorf("%s%v", sample[1], warnings)
		}
	}
}

func TestMigrationGuideHasEveryHystrixProperty(t *testing.T) {
	page := readPage(t, "migrating.md")
	for _, p := range slices.Concat(commandProperties.properties, threadPoolProperties.properties, collapserProperties.properties) {
		if !strings.Contains(page, "`"+p.name+"`") {
			t.Errorf("%s is missing", p.name)
		}
	}
}
