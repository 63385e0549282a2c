package hocon_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// Each case is a folder with input.conf, perhaps an env file, and expected.json or expected.error.
func TestSpecificationCases(t *testing.T) { runCases(t, "testdata", "spec-*") }

func TestPublicCases(t *testing.T) {
	dir := os.Getenv("HOCON_CASES")
	if dir == "" {
		t.Skip("HOCON_CASES does not name a folder of cases")
	}
	runCases(t, dir, "lightbend-*")
	runCases(t, dir, "real-*")
}

var placed = regexp.MustCompile(`^[^:\n]+:[1-9]\d*: \S[^\n]*$`)

func runCases(t *testing.T, root, pattern string) {
	dirs, _ := filepath.Glob(filepath.Join(root, pattern))
	if len(dirs) == 0 {
		t.Fatalf("no %s in %s", pattern, root)
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Chdir(dir)
			env, _ := os.ReadFile("env")
			got, _, err := hocon.Loader{LookupEnv: environment(strings.Split(string(env), "\n")...)}.Load(hocon.File("input.conf"))
			if want, missing := os.ReadFile("expected.error"); missing == nil {
				if err == nil || !placed.MatchString(err.Error()) {
					t.Fatalf("got error %v, want %s", err, want)
				}
				t.Log(err)
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			wantJSON(t, got, readFile(t, "expected.json"))
		})
	}
}

func TestUnits(t *testing.T) {
	rows := strings.Split(strings.TrimRight(readFile(t, "testdata/units.tsv"), "\n"), "\n")
	for _, row := range rows[1:] {
		cells := strings.Split(row, "\t")
		v := mustLoad(t, "v = "+cells[1]).Get("v")
		var got any
		var err error
		switch cells[0] {
		case "duration":
			got, err = v.Duration()
		case "boolean":
			got, err = v.Bool()
		case "int":
			got, err = v.Int()
		case "list":
			got, err = v.Strings()
		}
		text, _ := json.Marshal(got)
		if _, ok := errors.AsType[*hocon.Error](err); ok {
			text = []byte("error")
		}
		if string(text) != cells[2] {
			t.Errorf("%s as %s = %s (%v), want %s", cells[1], cells[0], text, err, cells[2])
		}
	}
}

func environment(pairs ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, pair := range pairs {
			if key, value, ok := strings.Cut(pair, "="); ok && key == name {
				return value, true
			}
		}
		return "", false
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func load(text string) (*hocon.Value, error) {
	root, _, err := hocon.Loader{LookupEnv: environment()}.Load(hocon.Text("test.conf", []byte(text)))
	return root, err
}

func mustLoad(t testing.TB, text string) *hocon.Value {
	t.Helper()
	root, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func wantJSON(t testing.TB, v *hocon.Value, want string) {
	t.Helper()
	got, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(decode(t, got), decode(t, []byte(want))) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// decode gives JSON a form in which 3 and 3.0 are equal and integers are exact.
func decode(t testing.TB, text []byte) any {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var data any
	if err := decoder.Decode(&data); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return exact(data)
}

func exact(data any) any {
	switch data := data.(type) {
	case json.Number:
		n, _ := new(big.Rat).SetString(data.String())
		return json.Number(fmt.Sprint(n))
	case []any:
		for i := range data {
			data[i] = exact(data[i])
		}
	case map[string]any:
		for key := range data {
			data[key] = exact(data[key])
		}
	}
	return data
}
