package hocon_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

const tooMany = "too many values and copies of values: they would take more than 80 MiB"

// lines repeats a line n times, with THIS replaced by its number and NEXT by the one after.
func lines(n int, line string) string {
	format := strings.NewReplacer("THIS", "%[1]d", "NEXT", "%[2]d").Replace(line) + "%.0[3]s\n"
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i, i+1, "")
	}
	return b.String()
}

func wantLimit(t *testing.T, want string, sources ...hocon.Source) {
	t.Helper()
	_, _, err := hocon.Loader{Lenient: true, LookupEnv: environment()}.Load(sources...)
	if !errors.Is(err, hocon.ErrLimit) || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want the limit %q", err, want)
	}
}

func wantLoad(t *testing.T, source hocon.Source) {
	t.Helper()
	if _, err := hocon.Load(source); err != nil {
		t.Error(err)
	}
}

func TestNestingLimit(t *testing.T) {
	at := hocon.Origin{File: "tree", Line: 1}
	for name, nested := range map[string]func(levels int) hocon.Source{
		"objects":             func(n int) hocon.Source { return text("a", strings.Repeat("a{", n)+strings.Repeat("}", n)) },
		"lists":               func(n int) hocon.Source { return text("a", "a="+strings.Repeat("[", n)+strings.Repeat("]", n)) },
		"dots":                func(n int) hocon.Source { return text("a", strings.Repeat("a.", n)+"a=1") },
		"properties":          func(n int) hocon.Source { return text("a.properties", strings.Repeat("a.", n)+"a=1") },
		"substituted objects": func(n int) hocon.Source { return text("a", "k0=1\n"+lines(n, "kNEXT.a=${kTHIS}")) },
		"substituted lists":   func(n int) hocon.Source { return text("a", "k=1\n"+lines(n, "k=${?no} [${k}]")) },
		"tree": func(n int) hocon.Source {
			return hocon.Tree(hocon.NewObject(at, hocon.Field{Path: slices.Repeat([]string{"a"}, n+1), Value: hocon.NewString(at, "")}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantLoad(t, nested(hocon.MaxDepth))
			wantLimit(t, "100 levels of nesting", nested(hocon.MaxDepth+1))
			wantLimit(t, "100 levels of nesting", nested(20_000))
		})
	}
}

func TestInputLimit(t *testing.T) {
	half := "#" + strings.Repeat("x", hocon.MaxInput/2-1)
	inFolder(t, map[string]string{"half.conf": half, "whole.conf": half + half, "over.conf": half + half + "x"})
	wantLoad(t, hocon.File("whole.conf"))
	wantLimit(t, "8 MiB", hocon.File("over.conf"))
	wantLimit(t, "8 MiB", hocon.File("whole.conf"), text("a", " "))
	wantLimit(t, "8 MiB", text("a", lines(2, `include "half.conf"`)))
	wantLimit(t, tooMany, text("a", lines(12_000, "kTHIS."+strings.Repeat("a.", 90)+"a=1")))
	wantLimit(t, tooMany, text("a.properties", strings.Repeat("a\n", 400_000)))
	wantLoad(t, text("a", lines(12_000, strings.Repeat("a.", 90)+"kTHIS=1")))
}

func TestIncludeLimits(t *testing.T) {
	files := map[string]string{"deep.conf": strings.Repeat("a.", 60) + "a=1"}
	for i := range 51 {
		files[fmt.Sprintf("chain%d.conf", i)] = fmt.Sprintf(`include "chain%d.conf"`, i+1)
		files[fmt.Sprintf("fan%d.conf", i)] = lines(2, fmt.Sprintf(`include "fan%d.conf"`, i+1))
	}
	files["chain51.conf"] = ""
	inFolder(t, files)
	wantLoad(t, hocon.File("chain1.conf"))
	wantLimit(t, "50 levels of includes", hocon.File("chain0.conf"))
	wantLimit(t, "20000 includes", hocon.File("fan10.conf"))
	wantLimit(t, "100 levels of nesting", text("a", strings.Repeat("a.", 60)+`a { include "deep" }`))
}

func TestExpansionLimits(t *testing.T) {
	const expands = "expands to more than 64 MiB"
	long := strings.Repeat("x", 1000)
	wantLimit(t, tooMany, text("a", "a=xx\n"+lines(99, "a=${a}${a}")))
	wantLimit(t, expands, text("a", "a=["+long+"]\n"+lines(99, "a=${a}${a}")))
	wantLimit(t, expands, text("a", "k0=1\n"+lines(99, "kNEXT=[${kTHIS},${kTHIS}]")))
	wantLimit(t, expands, text("a", "k0=1\n"+lines(99, "kNEXT{a=${kTHIS},b=${kTHIS}}")))
	wantLimit(t, tooMany, text("a", "a{}\n"+lines(2000, "a={"+long+"THIS=1} ${a}")))
	wantLimit(t, "a chain of more than", text("a", lines(25_000, "kTHIS=${kNEXT}")))
	// Each level of this object is a new merge, so it never comes back to the same one.
	wantLimit(t, "levels of nesting", text("a", "a.x=${b} {x{z=1}}, b.x=${a} {x{x{y=1}}} ${b}, b.x.x=${a} {}"+"\nc=${d}\nd.a=${c} {}\nc=${c} {a.a={b=${d} {}} ${d}}"))

	shared := hocon.NewString(hocon.Origin{}, "")
	for range 90 {
		shared = hocon.NewList(hocon.Origin{}, shared, shared)
	}
	wantLimit(t, expands, hocon.Tree(hocon.NewObject(hocon.Origin{}, field("a", shared))))
}

// Each of these is a small input that would take seconds, or a great deal of memory.
func TestCostlyInputIsRefused(t *testing.T) {
	long := strings.Repeat("x", 20_000)
	longPath := strings.Repeat(long[:190]+".", 90) + "b"
	for name, content := range map[string]string{
		"slow numbers":       "a=[" + lines(20_000, "5e-324") + "]",
		"messages of cycles": "a=${" + longPath + "}\n" + longPath + "=[" + lines(5000, "${a}") + "]",
		"keys as indexes":    "o{0=a," + long + "=1}\n" + lines(10_000, "kTHIS=${o}[1]"),
		"looking back":       long + "b{}\n" + long + "b=" + strings.Repeat("${b}", 2000) + "\nb.x=${?" + strings.Repeat(long+"a.", 90) + "c}",
	} {
		t.Run(name, func(t *testing.T) { wantLimit(t, tooMany, text("a", content)) })
	}
	// The tree shares these objects, but Any would make each of them.
	wantLimit(t, "expands to more than 64 MiB", text("a", strings.Repeat("a.", 90)+"a=1\n"+lines(10_000, "kTHIS=${a}")))
}

func TestOrderOfDottedKeysCostsNothing(t *testing.T) {
	var byKey strings.Builder
	for key := range 12 {
		byKey.WriteString(lines(1000, fmt.Sprintf("idTHIS.%skey%d=1", strings.Repeat("a.", 90), key)))
	}
	wantLoad(t, text("a", byKey.String()))
}

// growth has documents whose cost must be linear in their number of lines. Quadratic copying would meet a limit.
var growth = map[string]struct{ first, line string }{
	"blocks":    {"", "circuit-breaker.bTHIS { max-failures = 3, call-timeout = 5s }"},
	"inherit":   {"d { a = 1, b = 2, c = 3 }\n", "bTHIS = ${d} { a = THIS }"},
	"append":    {"", "a += itemTHIS"},
	"extend":    {"a = x\n", "a = ${a}-itemTHIS"},
	"selfmerge": {"a {}\n", "a = ${a} { kTHIS = 1 }"},
	"selfsubst": {"a {}\nb = 1\n", "a = ${a} { kTHIS = ${b} }"},
	"chain":     {"k0 = 1\n", "kNEXT = ${kTHIS}"},
}

func TestLongRunsStayWithinLimits(t *testing.T) {
	for _, g := range growth {
		wantLoad(t, text("a", g.first+lines(10_000, g.line)))
	}
	items, _ := mustLoad(t, lines(10_000, "a += THIS")).Get("a").Strings()
	if !slices.Equal(items, strings.Fields(lines(10_000, "THIS"))) {
		t.Errorf("10000 appends gave %d items, or the wrong ones", len(items))
	}
}

func BenchmarkGrowth(b *testing.B) {
	for name, g := range growth {
		for _, n := range []int{1000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) { benchmarkLoad(b, g.first+lines(n, g.line)) })
		}
	}
}

func BenchmarkPekkoReference(b *testing.B) {
	dir := os.Getenv("HOCON_CASES")
	if dir == "" {
		b.Skip("HOCON_CASES does not name a folder of cases")
	}
	benchmarkLoad(b, readFile(b, filepath.Join(dir, "real-pekko-actor", "input.conf")))
}

func benchmarkLoad(b *testing.B, content string) {
	b.SetBytes(int64(len(content)))
	b.ReportAllocs()
	for b.Loop() {
		mustLoad(b, content)
	}
}
