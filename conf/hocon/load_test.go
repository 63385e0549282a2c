package hocon_test

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// inFolder makes an empty working directory and writes the files there.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func text(name, content string) hocon.Source { return hocon.Text(name, []byte(content)) }

func field(path string, v *hocon.Value) hocon.Field {
	return hocon.Field{Path: strings.Split(path, "."), Value: v}
}

func keys(v *hocon.Value) (keys []string) {
	for key := range v.Fields() {
		keys = append(keys, key)
	}
	return keys
}

func TestSourcesMergeBeforeTheyResolve(t *testing.T) {
	at := hocon.Origin{File: "b.yaml", Line: 7}
	tree := hocon.NewObject(at, field("z.host", hocon.NewString(at, "${literal}")), field("l", hocon.NewList(at, hocon.NewString(at, "1"))))
	root, err := hocon.Load(text("a.conf", "z.host = a\nurl = ${z.host}/${last}"), hocon.Tree(tree), text("c.conf", "\nl += 2\nlast = 3\ncopy = ${z}"))
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, root, `{"z": {"host": "${literal}"}, "url": "${literal}/3", "l": ["1", 2], "last": 3, "copy": {"host": "${literal}"}}`)
	if got := keys(root); !slices.Equal(got, []string{"z", "url", "l", "last", "copy"}) {
		t.Errorf("keys are %v", got)
	}
	for v, want := range map[*hocon.Value]hocon.Origin{
		root.Get("z"):            {File: "a.conf", Line: 1, Source: 0, Part: 1},
		root.Get("url"):          {File: "a.conf", Line: 2, Source: 0, Part: 1},
		root.Get("z", "host"):    {File: "b.yaml", Line: 7, Source: 1, Part: 2},
		root.Get("l").Items()[1]: {File: "c.conf", Line: 2, Source: 2, Part: 3},
		root.Get("copy"):         {File: "c.conf", Line: 4, Source: 2, Part: 3},
		root.Get("copy", "host"): {File: "b.yaml", Line: 7, Source: 1, Part: 2},
	} {
		if v.Origin() != want {
			t.Errorf("%v has origin %#v, want %#v", v.Any(), v.Origin(), want)
		}
	}
}

func TestNewObjectMergesLikeRepeatedKeys(t *testing.T) {
	var at hocon.Origin
	scalars := mustLoad(t, "yes = true, none = null")
	yes, null := scalars.Get("yes"), scalars.Get("none")
	wantJSON(t, hocon.NewObject(at,
		field("a.x", yes), field("a", hocon.NewObject(at, field("y", yes))),
		field("b.x", yes), field("b", null), field("b.y", yes),
		field("c.x", yes), field("c", hocon.NewString(at, "0x1")),
		field("d", nil),
	), `{"a": {"x": true, "y": true}, "b": {"y": true}, "c": "0x1"}`)

	_, err := hocon.Load(hocon.Tree(hocon.NewList(hocon.Origin{File: "a.yaml", Line: 1})))
	wantError(t, err, "a.yaml:1: the root must be an object, not a list")
}

func TestFallbackIsSeenButLeftOut(t *testing.T) {
	loader := hocon.Loader{Fallback: mustLoad(t, "d { t = 1, n = 2, l = [a], s = x }, e.f = 1"), LookupEnv: environment()}
	for content, want := range map[string]string{
		"":                        `{}`,
		"d.t = 1":                 `{"d": {"t": 1}}`,
		"d.t = ${?nope}":          `{"d": {}}`,
		"d.t = ${d.t}":            `{"d": {"t": 1}}`,
		"d.l += b, d.s = ${d.s}y": `{"d": {"l": ["a", "b"], "s": "xy"}}`,
		"d.n = 3, c = ${d}":       `{"d": {"n": 3}, "c": {"t": 1, "n": 3, "l": ["a"], "s": "x"}}`,
		"d = ${d} { n = 3 }":      `{"d": {"n": 3}}`,
		"e = ${d.l}":              `{"e": ["a"]}`,
	} {
		root, _, err := loader.Load(text("a.conf", content))
		if err != nil {
			t.Fatal(err)
		}
		wantJSON(t, root, want)
	}
	root, _, _ := loader.Load(text("a.conf", "c = ${d}\nd.n = 3"))
	if root.Get("c", "t").Origin().Source != hocon.FallbackSource || root.Get("d").Origin().String() != "a.conf:2" {
		t.Errorf("c.t is from %#v and d from %v", root.Get("c", "t").Origin(), root.Get("d").Origin())
	}
}

func TestLenient(t *testing.T) {
	loader := hocon.Loader{Lenient: true, LookupEnv: environment()}
	root, _, err := loader.Load(text("a.conf", `app { bad = ${nope}, good = 1, loop = ${app.loop} }
		needs = ${app.bad}ms
		fine = ${app.good}
		half = ${gone} { x = 1 }
		list = [a, ${gone}]
		mixed = ${app} [1]`))
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, root.Get("fine"), "1")
	wantJSON(t, root.Get("half", "x"), "1")
	for v, want := range map[*hocon.Value]string{
		root.Get("app", "bad"):      "a.conf:1: ${nope} is not set",
		root.Get("app", "loop"):     "a.conf:1: ${app.loop} refers to the key that it defines",
		root.Get("needs"):           "a.conf:1: ${nope} is not set",
		root.Get("half"):            "a.conf:4: ${gone} is not set",
		root.Get("list").Items()[1]: "a.conf:5: ${gone} is not set",
		root.Get("mixed"):           "a.conf:",
	} {
		if v.Kind() != hocon.Unresolved {
			t.Errorf("the value at %v is %v", v.Origin(), v.Kind())
		}
		_, err := v.Duration()
		wantError(t, err, want)
		wantError(t, v.Err(), want)
	}
	if line := root.Get("needs").Origin().Line; line != 2 {
		t.Errorf("needs is on line %d", line)
	}
	_, err = root.MarshalJSON()
	wantError(t, err, "a.conf:1: ${nope}")
	_, _, err = loader.Load(text("a.conf", "a = ["))
	wantError(t, err, "a.conf:1: the [")
}

func TestProcessEnvironmentIsTheDefault(t *testing.T) {
	t.Setenv("HOCON_TEST_PORT", "80")
	root, err := hocon.Load(text("a.conf", "port = ${HOCON_TEST_PORT}"))
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, root, `{"port": "80"}`)
}

func TestFilesAreListedEvenOnFailure(t *testing.T) {
	inFolder(t, map[string]string{"a.conf": "include \"b\"\ninclude \"b.json\"\ninclude \"c.conf\"", "b.json": "{}", "c.conf": "}"})
	_, files, err := hocon.Loader{}.Load(hocon.File("a.conf"))
	wantError(t, err, "c.conf:1: ")
	if !slices.Equal(files, []string{"a.conf", "b.properties", "b.json", "b.conf", "c.conf"}) {
		t.Errorf("files are %v", files)
	}
	_, files, err = hocon.Loader{}.Load(hocon.File("gone.conf"))
	wantError(t, err, "gone.conf: ")
	if !errors.Is(err, fs.ErrNotExist) || !slices.Equal(files, []string{"gone.conf"}) {
		t.Errorf("got %v and the files %v", err, files)
	}
}

func TestIncludeForms(t *testing.T) {
	inFolder(t, map[string]string{
		"conf/main.conf":  `include "sub/a", include "main.conf/x", x { include "file:url.conf" }, include url("file:url.conf")`,
		"conf/sub/a.conf": `include required(classpath("/root.conf"))`,
		"conf/root.conf":  "root = 1",
		"url.conf":        "url = 2",
		"dir.conf/x":      "",
	})
	root, err := hocon.Load(hocon.File("conf/main.conf"))
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, root, `{"root": 1, "x": {"url": 2}, "url": 2}`)
	_, err = load(`include "dir.conf"`)
	wantError(t, err, `test.conf:1: cannot include "dir.conf": not a regular file`)
}

func TestIncludesNeverReachTheNetwork(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server was called") }))
	defer server.Close()
	for _, form := range []string{`"URL"`, `url("URL")`, `required(url("URL"))`} {
		_, err := load("include " + strings.Replace(form, "URL", server.URL+"/a.conf", 1))
		wantError(t, err, "test.conf:1: only local files can be included")
	}
}

func TestDurations(t *testing.T) {
	for written, want := range map[string]struct {
		time.Duration
		hasUnit bool
	}{
		"250":                   {250 * time.Millisecond, false},
		"1e3":                   {time.Second, false},
		"0.07 s":                {70 * time.Millisecond, true},
		"-1h 30m":               {-90 * time.Minute, true},
		"32767d":                {32767 * 24 * time.Hour, true},
		"-1e99 days":            {-1 << 63, true},
		"4878955355435272204ns": {4878955355435272204, true},
	} {
		v := mustLoad(t, "v = "+written).Get("v")
		if got, err := v.Duration(); err != nil || got != want.Duration || v.HasUnit() != want.hasUnit {
			t.Errorf("%s = %v, %v, with a unit: %v", written, got, err, v.HasUnit())
		}
	}
	for _, written := range []string{"1s 5s", "1m30", "s", "--1s", "1 2", "[1s]", "1.2.3s"} {
		_, err := mustLoad(t, "v = "+written).Get("v").Duration()
		wantError(t, err, "test.conf:1: expected a duration")
	}
	_, err := mustLoad(t, "").Get("a", "b").Duration()
	wantError(t, err, "expected a duration")
}
