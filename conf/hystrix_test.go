package conf_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/breakerpanel/breakerpanel/conf"
)

func TestHystrixInEveryFormat(t *testing.T) {
	const feign = "UserClient#find(String,int)"
	want := sample(t, "hystrix.properties")
	expect(t, want,
		"other: preset=hystrix call-timeout=2.5s max-failures=off pool=other max-concurrent-calls=15",
		feign+": call-timeout=300ms pool=users max-concurrent-calls=30 max-queued-calls=5",
		"cache.get: isolation=inline pool=none max-concurrent-calls=100 failure-rate=25%")
	for _, name := range []string{"hystrix.yml", "hystrix.json", "hystrix.conf"} {
		got := sample(t, name)
		if !slices.Equal(got.IDs(), want.IDs()) {
			t.Errorf("%s: IDs = %q", name, got.IDs())
		}
		for _, id := range []string{"other", feign, "cache.get"} {
			if !reflect.DeepEqual(got.Settings(id), want.Settings(id)) {
				t.Errorf("%s: %s = %+v", name, id, got.Settings(id))
			}
		}
	}
}

func TestEveryHystrixProperty(t *testing.T) {
	for property, want := range map[string]string{
		"command.a.execution.isolation.strategy=SEMAPHORE":                   "isolation=inline max-concurrent-calls=10 pool=none",
		"command.a.execution.isolation.thread.timeoutInMilliseconds=1500":    "call-timeout=1.5s",
		"command.a.execution.timeout.enabled=false":                          "call-timeout=off",
		"command.a.execution.isolation.thread.interruptOnTimeout=false":      "cancel-on-timeout=off cancel-with-caller=on",
		"command.a.execution.isolation.thread.interruptOnFutureCancel=false": "cancel-with-caller=off cancel-on-timeout=on",
		"command.a.execution.isolation.thread.interruptOnCancel=false":       "cancel-with-caller=off",
		"command.a.fallback.enabled=false":                                   "fallback=off",
		"command.a.fallback.isolation.semaphore.maxConcurrentRequests=3":     "max-concurrent-fallbacks=3",
		"command.a.circuitBreaker.enabled=false":                             "enabled=on failure-rate=off call-timeout=1s max-concurrent-calls=10",
		"command.a.circuitBreaker.requestVolumeThreshold=2":                  "minimum-calls=2",
		"command.a.circuitBreaker.requestVolumeThreshold=0":                  "minimum-calls=1",
		"command.a.circuitBreaker.errorThresholdPercentage=1":                "failure-rate=1%",
		"command.a.circuitBreaker.sleepWindowInMilliseconds=15000":           "reset-timeout=15s",
		"command.a.circuitBreaker.sleepWindowInMilliseconds=0":               "reset-timeout=1ms",
		"command.a.circuitBreaker.forceOpen=true":                            "force=open",
		"command.a.circuitBreaker.forceClosed=true":                          "force=closed",
		"command.a.metrics.rollingStats.timeInMilliseconds=20000":            "window=20s",
		"command.a.metrics.rollingStats.numBuckets=20":                       "window-buckets=20",
		"command.a.metrics.rollingPercentile.enabled=false":                  "latency=off",
		"command.a.metrics.rollingPercentile.timeInMilliseconds=30000":       "latency-window=30s window=10s",
		"command.a.metrics.rollingPercentile.numBuckets=3":                   "latency-buckets=3",
		"command.a.requestCache.enabled=false":                               "request-cache=off",
		"command.a.requestLog.enabled=false":                                 "request-log=off",
		"command.a.threadPoolKeyOverride=p":                                  "pool=p max-concurrent-calls=10",
		"collapser.a.maxRequestsInBatch=50":                                  "batch-size=50",
		"collapser.a.maxRequestsInBatch=2147483647":                          "batch-size=off",
		"collapser.default.timerDelayInMilliseconds=25":                      "batch-delay=25ms",
		"collapser.a.requestCache.enabled=false":                             "request-cache=off",
		"collapser.default.requestCache.enabled=false":                       "request-cache=on",
	} {
		expect(t, mustLoad(t, "a.properties", "hystrix."+property), "a: preset=hystrix "+want)
	}
}

func TestHystrixPropertiesThatDoNothingAreExplained(t *testing.T) {
	plain := parse(t, "circuit-breaker.default.preset = hystrix").Settings("a")
	for property, key := range map[string]string{
		"command.a.metrics.healthSnapshot.intervalInMilliseconds":       "metrics.healthSnapshot.intervalInMilliseconds",
		"command.default.metrics.rollingPercentile.bucketSize":          "metrics.rollingPercentile.bucketSize",
		"command.a.execution.isolation.semaphore.maxConcurrentRequests": "execution.isolation.semaphore.maxConcurrentRequests",
		"command.default.threadPoolKeyOverride":                         "threadPoolKeyOverride",
		"threadpool.default.keepAliveTimeMinutes":                       "threadpool.keepAliveTimeMinutes",
		"threadpool.a.metrics.rollingStats.numBuckets":                  "threadpool.metrics.rollingStats.numBuckets",
		"collapser.a.metrics.rollingStats.timeInMilliseconds":           "collapser.metrics.rollingStats.timeInMilliseconds",
	} {
		cfg := mustLoad(t, "a.properties", "hystrix."+property+"=7")
		if e := explained(t, cfg, "a", key); e.Text != "7" || e.Source != "a.properties:1" || !strings.HasPrefix(e.Note, "no effect: ") {
			t.Errorf("%s: %+v", property, e)
		}
		if !reflect.DeepEqual(cfg.Settings("a"), plain) {
			t.Errorf("%s changed the settings to %+v", property, cfg.Settings("a"))
		}
	}
}

func TestHystrixInheritsEachPropertyByItself(t *testing.T) {
	cfg := parse(t, `hystrix.command {
		default {
			execution { timeout.enabled = false, isolation { thread.timeoutInMilliseconds = 3000, semaphore.maxConcurrentRequests = 40 } }
			circuitBreaker { forceOpen = true, forceClosed = true }
		}
		timed { execution.timeout.enabled = true, circuitBreaker.forceOpen = false }
		untimed.execution.isolation.thread.timeoutInMilliseconds = 0
		disabled.circuitBreaker { enabled = false, forceClosed = false, errorThresholdPercentage = 10 }
		semaphore { execution.isolation.strategy = SEMAPHORE, threadPoolKeyOverride = p }
	}`)
	cfg = withDefaults(t, cfg, code("coded", func(s *conf.Settings) { s.CallTimeout, s.Force = time.Minute, conf.ForceNone }))
	expect(t, cfg,
		"other: call-timeout=off force=open max-concurrent-calls=10",
		"timed: call-timeout=3s force=closed",
		"untimed: call-timeout=off",
		"disabled: force=none failure-rate=off max-concurrent-calls=10",
		"semaphore: pool=none max-concurrent-calls=40",
		"coded: call-timeout=1m0s force=none")

	_, err := conf.Parse("hystrix.command.a.execution.isolation { strategy = SEMAPHORE, semaphore.maxConcurrentRequests = 0 }")
	expectError(t, err, "config:1: ", "rejects every call")
}

func TestThreadPoolSizes(t *testing.T) {
	const diverge = "allowMaximumSizeToDivergeFromCoreSize = true"
	for pool, want := range map[string][2]int{
		"coreSize = 3":                                        {3, 0},
		"maximumSize = 20":                                    {10, 0},
		"maximumSize = 20, " + diverge:                        {20, 0},
		"coreSize = 30, maximumSize = 20, " + diverge:         {30, 0},
		"coreSize = 0, " + diverge:                            {10, 0},
		"maxQueueSize = 100":                                  {10, 5},
		"maxQueueSize = 3":                                    {10, 3},
		"queueSizeRejectionThreshold = 0":                     {10, 0},
		"maxQueueSize = 100, maximumSize = 20, " + diverge:    {10, 5},
		"maxQueueSize = 4, maximumSize = 20, " + diverge:      {20, 4},
		"maxQueueSize = 50, queueSizeRejectionThreshold = 40": {10, 40},
	} {
		for _, name := range []string{"a", "default"} {
			s := parse(t, fmt.Sprintf("hystrix.threadpool.%s { %s }", name, pool)).Settings("a/b")
			if got := [2]int{s.MaxConcurrentCalls, s.MaxQueuedCalls}; got != want || s.Pool != "a" {
				t.Errorf("%s { %s }: %v in the pool %q, want %v", name, pool, got, s.Pool, want)
			}
		}
	}
	_, err := conf.Parse("hystrix.threadpool.default { maxQueueSize = 5, queueSizeRejectionThreshold = 0 }")
	expectError(t, err, "config:1: hystrix.threadpool.default.queueSizeRejectionThreshold: ", "rejects every call")
}

func TestPresetOfDefault(t *testing.T) {
	const hystrix = "hystrix.command { h.fallback.enabled = true, default.requestLog.enabled = false }\n"
	for other, want := range map[string]string{
		"":                                       "hystrix",
		"circuit-breaker.h.ignored-errors = [A]": "hystrix",
		"circuit-breaker.a.max-failures = 3":     "standard",
		"lagom.circuit-breaker.a.max-failures = 3":  "standard",
		"circuit-breaker.default.preset = standard": "standard",
	} {
		expect(t, parse(t, hystrix+other), "h: preset=hystrix", "a: request-log=off preset="+want)
	}
}

func TestSpringFiles(t *testing.T) {
	t.Setenv("TEST_TIMEOUT", "700")
	t.Setenv("APP_VOLUME", "9")
	cfg := mustLoad(t, "shared.conf", "shared.sleep = 4000", "a.yml", `
app: {volume: 1, errorShare: 33}
common: &common
  circuit-breaker: {request-volume-threshold: "${app.volume}", sleepWindowInMilliseconds: "${shared.sleep:1}"}
  fallback.enabled: false
hystrix:
  threadpool:
  command:
    a:
      <<: *common
      fallback.enabled: true
      execution.isolation.thread.timeoutInMilliseconds: ${UNSET_IN_TESTS:${TEST_TIMEOUT:1}}
      circuitBreaker.errorThresholdPercentage: ${app.error-share}
    "[C#m(String[],int)]":
      requestLog.enabled: off
circuit-breaker.a: {maxFailures: 010, ignored-errors: [A, "${UNSET_IN_TESTS:B}"]}
---
hystrix.command.a.circuit-breaker.force-open: true
---
spring.config.activate.on-profile: prod
hystrix.command.a.requestCache.enabled: false
`, "b.properties", "size=6\nsize.unit=threads\nhystrix.threadpool.a.coreSize=1\nhystrix.threadpool.a.coreSize : ${size:2}  \n"+
		"hystrix=on\n=no key\ncircuit-breaker.a.exception-whitelist[1]=Y\ncircuit-breaker.a.exception-whitelist[0]=X\n"+
		"circuit-breaker.b.ignored-errors=A,\\\r\n  B\n# caf\xe9 \\\nhystrix.command[b].requestLog.enabled=false\n"+
		"#---\nspring.profiles=prod\nhystrix.threadpool.a.coreSize=99\n")
	expect(t, cfg,
		"a: call-timeout=700ms minimum-calls=9 reset-timeout=4s failure-rate=33% fallback=on force=open request-cache=on",
		"a: max-failures=10 ignored-errors=[A,B] exception-whitelist=[X,Y] max-concurrent-calls=6",
		"C#m(String[],int): request-log=off", "b: ignored-errors=[A,B] request-log=off")
	if source := explained(t, cfg, "b", "request-log").Source; source != "b.properties:12" {
		t.Errorf("source = %q", source)
	}
	if warnings := fmt.Sprint(cfg.Warnings()); strings.Count(warnings, "Spring profile") != 2 {
		t.Errorf("warnings = %s", warnings)
	}

	expect(t, mustLoad(t, "a.properties", "my.app.pool.core-size=6\nhystrix.threadpool.a.coreSize=${my.app.pool.coreSize}\n"+
		"circuit-breaker.a.ignored-errors.0=A\ncircuit-breaker.a.ignored-errors.1=B\ncircuit-breaker.a.preset=hystrix"),
		"a: max-concurrent-calls=6 ignored-errors=[A,B]")

	_, err := loadFiles(t, "a.properties", "x=${y}\ny=${x}\nhystrix.threadpool.a.coreSize=${x}\nhystrix.threadpool.b.coreSize=${nowhere}\ncircuit-breaker.caf\xe9.window=1s")
	expectError(t, err, "a.properties:3: ", "x -> y -> x", "a.properties:4: ", `"nowhere" is not set`, "save the file as UTF-8")
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	utf16LE := func(text string) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
			out = append(out, byte(unit), byte(unit>>8))
		}
		return string(out)
	}
	for name, text := range map[string]string{
		"a.PROPERTIES": "hystrix.command.é.execution.isolation.strategy = semaphore \nhystrix.command.é.fallback.enabled=FALSE\n",
		"a.YAML":       "hystrix.command.é:\n  execution.isolation.strategy: Semaphore \n  fallback.enabled: False\n",
	} {
		for _, saved := range []string{"\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), utf16LE(text),
			strings.NewReplacer(":", "\u00a0:", "=F", "\u00a0=F").Replace(text)} {
			expect(t, mustLoad(t, name, saved), "é: isolation=inline fallback=off")
		}
	}
}

func TestMembersOfAPoolAgree(t *testing.T) {
	names := []string{"default", "a", "b", "a/b", "a/b/c", "b/a"}
	forms := []string{
		"circuit-breaker.%q.preset = hystrix #%d", "circuit-breaker.%q.max-concurrent-calls = %d", "circuit-breaker.%q.max-queued-calls = %d",
		"circuit-breaker.%q.pool = a #%d", "circuit-breaker.%q.pool = auto #%d", "circuit-breaker.%q.isolation = inline #%d",
		"breaker-panel.pools.%q.max-concurrent-calls = %d", "hystrix.threadpool.%q.coreSize = %d", "hystrix.threadpool.%q.maxQueueSize = %d",
		"hystrix.command.%q.threadPoolKeyOverride = b #%d", "hystrix.command.%q.execution.isolation.semaphore.maxConcurrentRequests = %d",
	}
	random := rand.New(rand.NewPCG(1, 2))
	loaded := 0
	for range 200 {
		var text strings.Builder
		for range 3 + random.IntN(10) {
			fmt.Fprintf(&text, forms[random.IntN(len(forms))]+"\n", names[random.IntN(len(names))], 1+random.IntN(9))
		}
		cfg, err := conf.Parse(text.String())
		if err != nil {
			continue // an undefined pool, or two that disagree
		}
		loaded++
		limits := map[string][2]int{}
		for _, id := range append([]string{"a/x", "a/b/x", "a/x/y", "x", "default/x"}, names...) {
			s := cfg.Settings(id)
			got := [2]int{s.MaxConcurrentCalls, s.MaxQueuedCalls}
			if want, ok := limits[s.Pool]; ok && s.Pool != "" && got != want {
				t.Fatalf("%s has %v in the pool %q of %v, with\n%s", id, got, s.Pool, want, &text)
			}
			limits[s.Pool] = got
			if pool := explained(t, cfg, id, "pool").Text; pool != cmp.Or(s.Pool, "none") {
				t.Fatalf("%s is in the pool %q, but Explain says %q, with\n%s", id, s.Pool, pool, &text)
			}
		}
	}
	if loaded < 100 {
		t.Errorf("only %d files loaded", loaded)
	}
}

func TestSpringSourcesLoadBeforeTheBuildFillsThemIn(t *testing.T) {
	const text = "info:\r\n  name: @project.name@ # Maven\r\n  all:\r\n    - @a@-@b@ c\r\n  mail: a@b@c\r\n" +
		"hystrix.command.a.circuitBreaker.sleepWindowInMilliseconds: 60_000\r\n"
	expect(t, mustLoad(t, "app.yml", text), "a: reset-timeout=1m0s")
	tree, err := conf.Resolve("app.yml")
	if got, _ := tree.Get("info").MarshalJSON(); err != nil || string(got) != `{"all":["@a@-@b@ c"],"mail":"a@b@c","name":"@project.name@"}` {
		t.Errorf("got %s, %v", got, err)
	}
	_, err = loadFiles(t, "app.yml", "hystrix.threadpool.a.coreSize: @size@")
	expectError(t, err, "app.yml:1: ", `found "@size@"`)
}

func TestMistypedYAMLNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"spring:\n  profiles:\n    active:dev":       "space after its colon",
		"spring:\n  profiles:\n    active:\u00a0dev": "space after its colon",
		"hystrix:\n\tcommand: {}":                    "not tabs",
	} {
		_, err := loadFiles(t, "app.yml", text)
		expectError(t, err, "app.yml:2: ", want)
	}
}

func TestLongPropertiesFilesKeepTheirLines(t *testing.T) {
	long := manyBreakers("", "# comment\nhystrix.command.c%d.fallback.enabled=\\\n  false\n\n", 1000)
	if got := explained(t, mustLoad(t, "a.properties", long), "c1000", "fallback"); got.Source != "a.properties:3998" || got.Value != false {
		t.Errorf("got %+v", got)
	}
	_, err := loadFiles(t, "a.properties", long+`dir=C:\users`)
	expectError(t, err, "a.properties:4001: ", "hexadecimal")
}

// The reader lets go of YAML's nodes as it passes them, but for those that an alias needs again.
func TestAliasesSeeAllOfTheirAnchors(t *testing.T) {
	cfg := mustLoad(t, "a.yml", `
base: &base {a: {ignored-errors: [A, B]}, b: {ignored-errors: &list [C]}}
circuit-breaker: {<<: *base, c: {ignored-errors: *list}}
akka.circuit-breaker: {d: *base, e: {<<: [*base]}}`)
	expect(t, cfg, "a: ignored-errors=[A,B]", "c: ignored-errors=[C]", "d.a: ignored-errors=[A,B]", "e.b: ignored-errors=[C]")
}

func TestBracketsInKeys(t *testing.T) {
	cfg := mustLoad(t, "a.properties", `
circuit-breaker[a/b].[max-failures]=1
circuit-breaker.[f(int[])].max-failures=2
circuit-breaker.c[d]e.max-failures=3
circuit-breaker.[g].ignored-errors[1]=B
circuit-breaker.g.ignored-errors[0]=A`)
	expect(t, cfg, "a/b: max-failures=1", "f(int[]): max-failures=2", "c[d]e: max-failures=3", "g: ignored-errors=[A,B]")
}
