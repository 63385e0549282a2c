package hocon_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

func seeds(t testing.TB) (texts []string) {
	paths, _ := filepath.Glob("testdata/spec-*/input.conf")
	for _, path := range paths {
		texts = append(texts, readFile(t, path))
	}
	return texts
}

func FuzzLoad(f *testing.F) {
	for _, seed := range seeds(f) {
		f.Add(seed)
	}
	f.Fuzz(checkAnyInput)
}

// checkAnyInput holds for every text: an error has a place, strict and lenient loads agree, and a result survives being
// written as JSON and read again.
func checkAnyInput(t *testing.T, content string) {
	// Includes would let the input choose files of the machine.
	content = strings.ReplaceAll(content, "include", "inc")
	for _, name := range []string{"f.conf", "f.json", "f.properties"} {
		root, _, err := hocon.Loader{LookupEnv: environment()}.Load(text(name, content))
		partial, _, lenientErr := hocon.Loader{LookupEnv: environment(), Lenient: true}.Load(text(name, content))
		if (err == nil) != (lenientErr == nil && partial.Err() == nil) {
			t.Fatalf("%s %q: strict gave %v, lenient %v and %v", name, content, err, lenientErr, partial.Err())
		}
		if err != nil {
			if !placed.MatchString(err.Error()) {
				t.Fatalf("%s %q: the error %q has no place", name, content, err)
			}
			continue
		}
		written, err := root.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		wantJSON(t, partial, string(written))
		if again, err := load(string(written)); err == nil {
			wantJSON(t, again, string(written))
		} else if !errors.Is(err, hocon.ErrLimit) {
			t.Fatalf("%s %q: %v", name, content, err)
		}
	}
}

func TestSplicedDocuments(t *testing.T) {
	random, texts := rand.New(rand.NewPCG(1, 2)), seeds(t)
	for range 3000 {
		a, b := texts[random.IntN(len(texts))], texts[random.IntN(len(texts))]
		checkAnyInput(t, a[:random.IntN(len(a)+1)]+b[random.IntN(len(b)+1):])
	}
}

// With so few keys, most of these documents refer to themselves in some way.
func TestTangledDocuments(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	path := func() string { return pick("a", "b", "c") + pick("", "", ".a", ".b") }
	var fields func(depth int) string
	fields = func(depth int) (written string) {
		for range random.IntN([]int{6, 3, 1}[depth]) {
			reference := pick("${", "${?", "${?") + path() + "}"
			object := "{" + fields(depth+1) + "}"
			value := pick("1", reference, object, "["+reference+"]", reference+object, object+reference, reference+"[2]", reference+"x")
			written += fmt.Sprintln(path(), pick("=", "=", "=", "+="), value)
		}
		return written
	}
	for range 3000 {
		checkAnyInput(t, fields(0))
	}
}
