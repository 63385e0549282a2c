package conf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf"
)

// breakerForms write one breaker of three settings in each format.
var breakerForms = []struct{ file, head, breaker string }{
	{"a.conf", "", "circuit-breaker.service-%[1]d { max-failures = 3, call-timeout = %[1]d1ms, exception-whitelist = [NotFound] }\n"},
	{"a.properties", "", "hystrix.command.service-%[1]d.execution.isolation.thread.timeoutInMilliseconds=%[1]d1\n" +
		"hystrix.command.service-%[1]d.circuitBreaker.requestVolumeThreshold=5\nhystrix.threadpool.service-%[1]d.coreSize=4\n"},
	{"a.yml", "hystrix:\n command:\n", "  service-%[1]d:\n   execution.isolation.thread.timeoutInMilliseconds: %[1]d1\n" +
		"   circuitBreaker:\n    requestVolumeThreshold: 5\n    sleepWindowInMilliseconds: ${SLEEP:3000}\n"},
	{"a.toml", "", "[circuit_breaker.service-%[1]d]\nmax_failures = 3\ncall_timeout = \"%[1]d1ms\"\nexception_whitelist = [\"NotFound\"]\n"},
	{"a.json", `{"circuitBreaker": {"default": {}`, `, "service-%[1]d": {"maxFailures": 3, "callTimeout": "%[1]d1ms", "exceptionWhitelist": ["NotFound"]}` + "\n"},
	{"resilience4j.yaml", "resilience4j.circuitbreaker:\n configs.default.slidingWindowSize: 20\n instances:\n",
		"  service-%[1]d:\n   baseConfig: default\n   failureRateThreshold: 40\n   waitDurationInOpenState: %[1]d1ms\n"},
}

func manyBreakers(head, breaker string, count int) string {
	var text strings.Builder
	text.WriteString(head)
	for i := range count {
		fmt.Fprintf(&text, breaker, i+1)
	}
	return text.String()
}

func benchmarkLoad(b *testing.B, files ...string) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := conf.Load(files...); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	b.Run("defaults", func(b *testing.B) { benchmarkLoad(b) })
	for _, form := range breakerForms {
		for _, count := range []int{1000, 10000} {
			text := manyBreakers(form.head, form.breaker, count)
			file := write(b, filepath.Join(b.TempDir(), form.file), text+strings.Repeat("}", strings.Count(text, "{")-strings.Count(text, "}")))
			b.Run(fmt.Sprintf("%s/%d", strings.TrimPrefix(form.file, "a."), count), func(b *testing.B) { benchmarkLoad(b, file) })
		}
	}
	values := map[string]any{}
	for i := range 10000 {
		values[fmt.Sprint("service-", i)] = map[string]any{"maxfailures": 3, "calltimeout": "2s", "exceptionwhitelist": []any{"NotFound"}}
	}
	b.Run("map/10000", func(b *testing.B) {
		for b.Loop() {
			if _, err := conf.FromMap(map[string]any{"circuitbreaker": values}); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkLoadFile times a file of your own, such as Pekko's reference.conf.
func BenchmarkLoadFile(b *testing.B) {
	file := os.Getenv("CONF_BENCH_FILE")
	if file == "" {
		b.Skip("set CONF_BENCH_FILE")
	}
	benchmarkLoad(b, file)
}

func BenchmarkSettings(b *testing.B) {
	cfg := parse(b, manyBreakers("", breakerForms[0].breaker, 10000))
	for _, id := range []string{"service-77", "service-77/users/42", "unknown"} {
		b.Run(id, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				cfg.Settings(id)
			}
		})
	}
}
