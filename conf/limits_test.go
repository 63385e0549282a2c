package conf_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

const (
	tooManySettings = "too many ids and settings: they would take more than 40 MiB"
	tooManyValues   = "too many values and copies of values: they would take more than 80 MiB"
	tooManyKeys     = "too many keys and values in YAML, TOML, properties or a map: they would take more than 88 MiB"
)

// allocatedMiB is all that work allocates, which its peak cannot exceed and which does not depend on the collector.
func allocatedMiB(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func liveMiB() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 20)
}

func TestDenseInputIsRefusedEarly(t *testing.T) {
	long, repeat := strings.Repeat("x", 1000), strings.Repeat
	inUTF16 := func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	for _, c := range []struct{ file, text, want string }{
		{"ids.conf", manyBreakers("circuit-breaker{", "%d.window=1s\n", 496_000) + "}", tooManyValues},
		{"empty.conf", manyBreakers("circuit-breaker{", "b%d{}\n", 150_000) + "}", tooManySettings},
		{"long.conf", manyBreakers("circuit-breaker."+long+"{", "b%d{}\n", 40_000) + "}", tooManySettings},
		{"groups.conf", manyBreakers(`breaker-panel.pools."`+repeat("/", 1000)+`"{`, "b%d{}\n", 1000) + "}", tooManySettings},
		{"list.conf", `circuit-breaker.a.ignored-errors="` + repeat("a,", 4_000_000) + `"`, "more than 200 items in a list"},
		{"lists.conf", manyBreakers(`l="`+repeat("a,", 199)+"\"\n", "circuit-breaker.b%d.ignored-errors=${l}\n", 10_000), tooManySettings},
		{"names.conf", manyBreakers("", `circuit-breaker.b%[1]d.ignored-errors="%[1]d`+long+"\"\n", 7000), tooManySettings},
		{"alike.conf", manyBreakers("circuit-breaker."+long+"{", "k%d=1,", 20_000) + "}", "stopped after 1000 errors"},
		{"keys.properties", manyBreakers("", repeat("a.", 90)+"k%d\n", 5000) + manyBreakers("", "k%d"+repeat(".", 90)+"1\n", 8000), tooManyKeys},
		{"items.yml", "a:\n" + repeat("- x\n", 400_000), tooManyKeys},
		{"breaks.yml", "a:\n" + repeat("-\u0085", 400_000), tooManyKeys},
		{"utf16.yml", inUTF16("a:\n" + repeat("- x\n", 400_000)), tooManyKeys},
		{"comments.yml", "a:\n  b:\n    c: 1\n" + repeat("#\n #\n", 200_000), tooManyKeys},
		{"levels.yml", "a:\n" + repeat("- ", 9000) + "x\n" + repeat("#\n #\n", 10_000), tooManyKeys},
		{"numbers.yml", "a:\n" + repeat("- 5e-324\n", 20_000), tooManyKeys},
		{"tags.yml", manyBreakers("%TAG !a! "+repeat(long, 20)+"\n---\n", "k%d: !a!b 1\n", 20_000), tooManyKeys},
		{"aliases.yml", manyBreakers("a: &a [{"+repeat("a.", 90)+"a: 1}]\n", "k%d: *a\n", 20_000), tooManyKeys},
		{"brackets.toml", "a=" + repeat("[", 8_000_000), tooManyKeys},
		{"items.toml", "a=[" + repeat("1,", 4_000_000) + "]", tooManyKeys},
		{"keys.toml", manyBreakers("["+long+"]\n", "k%d=1\n", 400_000), tooManyKeys},
		{"blank.yml", repeat("---\n", 10_001), "more than 10000 documents"},
	} {
		t.Run(c.file, func(t *testing.T) {
			file := write(t, filepath.Join(t.TempDir(), c.file), c.text)
			var err error
			if spent := allocatedMiB(func() { _, err = conf.Load(file) }); spent > 240 {
				t.Errorf("allocated %d MiB", spent)
			}
			expectError(t, err, file, c.want)
		})
	}
}

// None of these passes a limit, so the work must not grow as the product of two parts of the input.
func TestRepeatedWorkStaysSmall(t *testing.T) {
	long := strings.Repeat("x", 1000)
	for name, text := range map[string]string{
		"keys under a long root": manyBreakers("h"+strings.Repeat("-", 100_000)+"ystrix{", "k%d=1\n", 1000) + "}",
		"hints for a pool": manyBreakers("", "breaker-panel.pools.p%d"+long+"{}\n", 100) +
			manyBreakers("circuit-breaker.default.pool="+long+"\n", "circuit-breaker.b%d{}\n", 2000),
		"one unknown name": manyBreakers(`l="`+strings.Repeat("a,", 199)+"\"\n", "circuit-breaker.b%d.ignored-errors=${l}\n", 1000),
	} {
		spent := allocatedMiB(func() {
			cfg, err := conf.Parse(text)
			if err != nil {
				return
			}
			if p, err := panel.New(cfg); err == nil {
				p.Close()
			}
		})
		if spent > 40 {
			t.Errorf("%s: allocated %d MiB", name, spent)
		}
	}
}

func TestLargeFilesLoad(t *testing.T) {
	dozen := func(format string) (text string) {
		for setting := range strings.FieldsSeq(`max-failures=3 call-timeout=5s reset-timeout=20s failure-rate=50 minimum-calls=30 window=20s
			half-open-probes=2 max-concurrent-calls=50 max-attempts=2 retry-backoff=1.5s slow-call-duration=2s ignored-errors=io.EOF`) {
			key, value, _ := strings.Cut(setting, "=")
			text += fmt.Sprintf(format, key, value)
		}
		return text
	}
	for _, c := range []struct {
		file, head, breaker, tail string
		ids                       int
	}{
		{"a.conf", "", "circuit-breaker.service-%d = ${circuit-breaker.default} {\n" + dozen("%s = %s\n") + "}\n", "", 10_000},
		{"a.properties", "", dozen("circuit-breaker.service-%%[1]d.%s=%s\n"), "", 10_000},
		{"a.toml", "", "[circuit-breaker.service-%d]\n" + dozen("%s = %q\n"), "", 10_000},
		{"flow.yml", "circuit-breaker:\n", " service-%d: {" + dozen("%s: %s, ") + "}\n", "", 10_000},
		{"merged.yml", "all: &all\n" + dozen(" %s: %s\n") + "circuit-breaker:\n", " service-%d: {<<: *all}\n", "", 10_000},
		{"many.conf", "", "circuit-breaker.service-%d.max-failures = 3\n", "", 60_000},
	} {
		t.Run(c.file, func(t *testing.T) {
			before := liveMiB()
			cfg := mustLoad(t, c.file, manyBreakers(c.head, c.breaker, c.ids)+c.tail)
			if held := liveMiB() - before; held > 40 {
				t.Errorf("the settings hold %d MiB", held)
			}
			if len(cfg.IDs()) != c.ids {
				t.Errorf("%d ids", len(cfg.IDs()))
			}
			expect(t, cfg, "service-1: max-failures=3", "service-10000: max-failures=3")
		})
	}
}
