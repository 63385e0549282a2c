package conf_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/conf"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// loadFiles takes pairs of a name and its text, and loads the files from the
// working directory. Names that begin with _ are written but not loaded.
func loadFiles(t *testing.T, namesAndTexts ...string) (*conf.Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	var files []string
	for pair := range slices.Chunk(namesAndTexts, 2) {
		if write(t, pair[0], pair[1]); !strings.HasPrefix(pair[0], "_") {
			files = append(files, pair[0])
		}
	}
	return conf.Load(files...)
}

func mustLoad(t *testing.T, namesAndTexts ...string) *conf.Config {
	t.Helper()
	cfg, err := loadFiles(t, namesAndTexts...)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func parse(t testing.TB, text string) *conf.Config {
	t.Helper()
	cfg, err := conf.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func sample(t testing.TB, name string) *conf.Config {
	t.Helper()
	cfg, err := conf.Load(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func explained(t testing.TB, cfg *conf.Config, id, key string) conf.Explanation {
	t.Helper()
	for _, e := range cfg.Explain(id) {
		if e.Key == key {
			return e
		}
	}
	t.Fatalf("%s has no key %s", id, key)
	return conf.Explanation{}
}

// expect checks lines such as "payments: max-failures=3 call-timeout=5s".
func expect(t testing.TB, cfg *conf.Config, lines ...string) {
	t.Helper()
	for _, line := range lines {
		id, settings, _ := strings.Cut(line, ": ")
		for setting := range strings.FieldsSeq(settings) {
			key, want, _ := strings.Cut(setting, "=")
			if got := explained(t, cfg, id, key); strings.ReplaceAll(got.Text, " ", "") != want {
				t.Errorf("%s: %s is %s from %s, want %s", id, key, got.Text, got.Source, want)
			}
		}
	}
}

func expectError(t testing.TB, err error, prefix string, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one that begins %q", prefix)
	}
	if !strings.HasPrefix(err.Error(), prefix) {
		t.Errorf("error %.300q does not begin %q", err, prefix)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %.300q lacks %q", err, part)
		}
	}
}
