package conf_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/democonf"
)

func TestDefaults(t *testing.T) {
	cfg, err := conf.Load()
	if err != nil {
		t.Fatal(err)
	}
	want := conf.Settings{
		Preset: conf.PresetAdaptive, Enabled: true, Force: conf.ForceNone, CallTimeout: conf.Auto, IdleTimeout: conf.Auto,
		Isolation: conf.IsolationGoroutine, CancelOnTimeout: true, CancelWithCaller: true, CallerDeadline: conf.CallerDeadlineFailure,
		MaxFailures: conf.Auto, MaxConcurrentCalls: conf.Auto, MinimumCalls: 20, SlowCallRate: 50, Window: 10 * time.Second, WindowBuckets: 10,
		ResetTimeout: conf.Auto, ExponentialBackoff: 1, HalfOpenProbes: 1, HalfOpenRule: conf.HalfOpenBySuccesses, SuccessThreshold: 1,
		Fallback: true, MaxAttempts: 1, RetryBackoff: 50 * time.Millisecond, RetryMultiplier: 2, RetryJitter: .5, RetryBudget: 10, RequestCache: true, RequestLog: true,
		RateBurst: conf.Auto, MaxWait: conf.Auto, HedgeDelay: conf.Auto,
		BatchDelay: 10 * time.Millisecond, Latency: true, LatencyWindow: time.Minute, LatencyBuckets: 6, FleetQuorum: 50,
	}
	for _, id := range []string{"a", "", "/", "default", "a//b/", "\x00\xff", strings.Repeat("x/", 1<<20)} {
		if got := cfg.Settings(id); !reflect.DeepEqual(got, want) {
			t.Errorf("Settings(%.20q) = %+v", id, got)
		}
	}

	want.Preset, want.CallTimeout, want.MaxFailures, want.FailureRate, want.ResetTimeout = conf.PresetHystrix, time.Second, 0, 50, 5*time.Second
	want.MaxConcurrentCalls, want.Pool, want.ShedIsFailure, want.MaxConcurrentFallbacks = 10, "a", true, 10
	if got := parse(t, "circuit-breaker.default.preset = hystrix").Settings("a"); !reflect.DeepEqual(got, want) {
		t.Errorf("hystrix preset = %+v", got)
	}
	if cfg.MaxBreakers() != 10000 || cfg.Fleet() != (conf.Fleet{}) || len(cfg.IDs())+len(cfg.Warnings()) != 0 {
		t.Errorf("max-breakers %d, fleet %v, ids %v, warnings %v", cfg.MaxBreakers(), cfg.Fleet(), cfg.IDs(), cfg.Warnings())
	}
}

func TestEveryKeyReachesItsField(t *testing.T) {
	want := conf.Settings{
		Preset: conf.PresetHystrix, Force: conf.ForceClosed, CallTimeout: 1500 * time.Millisecond, IdleTimeout: conf.Auto,
		Isolation: conf.IsolationInline, CancelWithCaller: true, CallerDeadline: conf.CallerDeadlineIgnore,
		ExceptionWhitelist: []string{"A", "b.C$D"}, IgnoredErrors: []string{"http.404"}, CountedErrors: []string{"io.EOF"},
		MaxFailures: 2, FailureRate: 57, MinimumCalls: 3, SlowCallDuration: 4 * time.Millisecond, SlowCallRate: 0.5,
		Window: 5 * time.Minute, WindowBuckets: 6, ResetTimeout: 7 * time.Second, ExponentialBackoff: 1.5,
		MaxResetTimeout: time.Hour, RandomFactor: 0.2, HalfOpenProbes: 8, HalfOpenRule: conf.HalfOpenByRate, SuccessThreshold: 9, ProbeTimeout: 11 * time.Second,
		MaxConcurrentCalls: 12, MaxQueuedCalls: 13, Pool: "db", Fallback: true, MaxConcurrentFallbacks: 14,
		MaxAttempts: 15, AttemptTimeout: 16 * time.Millisecond, RetryBackoff: 17 * time.Millisecond, RetryBudget: 18,
		RetryMultiplier: 3, RetryJitter: .1, MaxRetryBackoff: 28 * time.Millisecond, RetriedErrors: []string{"http.503"}, UnretriedErrors: []string{"http.501"},
		RateLimit: conf.RateLimit{Calls: 23, Per: time.Minute}, RateBurst: 24, MaxWait: 25 * time.Millisecond, HedgeBudget: 26, HedgeDelay: 27 * time.Millisecond,
		RequestLog: true, BatchSize: 19, BatchDelay: 20 * time.Millisecond, LatencyWindow: 21 * time.Second, LatencyBuckets: 7, FleetQuorum: 22,
	}
	if got := sample(t, "every-key.conf").Settings("a"); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDemo(t *testing.T) {
	loaded, err := democonf.Load()
	if err != nil {
		t.Fatal(err)
	}
	cfg := loaded.(*conf.Config)
	expect(t, cfg, "user-repository-breaker: max-failures=3 call-timeout=5s reset-timeout=20s exception-whitelist=[UserNotFoundException]")
	if source := explained(t, cfg, "other", "call-timeout").Source; !strings.HasPrefix(source, "application.conf:") {
		t.Errorf("source = %q", source)
	}
}

func TestInheritance(t *testing.T) {
	cfg := parse(t, `circuit-breaker {
		default { call-timeout = 5s, max-failures = 4, exception-whitelist = [A] }
		payments { max-failures = 3, reset-timeout = 1m }
		"payments/refund" { call-timeout = off, exception-whitelist = [] }
		zero { max-failures = 0, call-timeout = 0 }
		a { max-failures = 1, b.reset-timeout = 2s }
		"a.b".window = 3s
		"c.d.max-failures" = 7
		only.inner {}
		window {}
		gone.max-failures = 1
		gone = null
	}`)
	expect(t, cfg,
		"other: call-timeout=5s max-failures=4 reset-timeout=15s",
		"payments/refund: call-timeout=off max-failures=3 reset-timeout=1m0s exception-whitelist=[]",
		"payments/refund/eu/x: call-timeout=off max-failures=3",
		"payments/charge: call-timeout=5s max-failures=3 exception-whitelist=[A]",
		"paymentsx: max-failures=4",
		"zero: max-failures=off call-timeout=off probe-timeout=15s",
		"a.b: max-failures=4 reset-timeout=2s window=3s probe-timeout=5s",
		"c.d: max-failures=7")
	if want := []string{"a", "a.b", "c.d", "only.inner", "payments", "payments/refund", "window", "zero"}; !slices.Equal(cfg.IDs(), want) {
		t.Errorf("IDs = %q", cfg.IDs())
	}
	if !cfg.Configured("payments") || cfg.Configured("payments/charge") || cfg.Configured("default") {
		t.Error("Configured is true only for an id that is named")
	}
	if got := cfg.Settings("payments/" + strings.Repeat("x", 5000)).MaxFailures; got != 3 {
		t.Errorf("a long id in a group has max-failures %d", got)
	}
	cfg.Settings("other").ExceptionWhitelist[0] = "changed"
	if got := cfg.Settings("other").ExceptionWhitelist; got[0] != "A" {
		t.Errorf("a caller changed the whitelist to %v", got)
	}
}

func TestSeveralFiles(t *testing.T) {
	t.Setenv("TEST_MAX_FAILURES", "8")
	cfg := mustLoad(t,
		"_base.conf", "akka.circuit-breaker.d.max-failures = 1",
		"one.conf", `include "_base.conf"
			circuit-breaker { a.max-failures = 1, a.window = 1s, d.max-failures = 2 }
			lagom.circuit-breaker.b { max-failures = 1, exception-whitelist = [A] }
			jvm.only = ${user.home}
			akka = ${jvm.only} { circuit-breaker.e.max-failures = 6 }
			journal.circuit-breaker { max-failures = 5, call-timeout = ${late} }`,
		"two.yml", "late: ${UNSET_IN_TESTS:3s}\nlagom.circuit-breaker.a.max-failures: 2",
		"three.json", `{"circuit-breaker.b": {"max-failures": 3}}`,
		"four.conf", `lagom.circuit-breaker.b.exception-whitelist += B
			circuit-breaker.journal = ${journal.circuit-breaker}
			circuit-breaker.c { max-failures = ${?TEST_MAX_FAILURES}, window = ${?UNSET_IN_TESTS} }`)
	expect(t, cfg, "a: max-failures=2 window=1s", "b: max-failures=3 exception-whitelist=[A,B]",
		"journal: max-failures=5 call-timeout=3s", "c: max-failures=8 window=10s", "d: max-failures=2")
	if got := explained(t, cfg, "a", "max-failures"); got.Source != "two.yml:2" || got.Value != 2 {
		t.Errorf("got %+v", got)
	}
	want := []conf.ErrorName{
		{Name: "A", Key: "lagom.circuit-breaker.b.exception-whitelist", Source: "one.conf:3"},
		{Name: "B", Key: "lagom.circuit-breaker.b.exception-whitelist", Source: "four.conf:1"},
	}
	if got := cfg.ErrorNames(); !slices.Equal(got, want) {
		t.Errorf("ErrorNames = %v", got)
	}
}

func TestSubstitutionsSeeTheDefaultsWithoutSettingThem(t *testing.T) {
	cfg := parse(t, `
		lagom.circuit-breaker.default.exception-whitelist += A
		lagom.circuit-breaker.copy = ${lagom.circuit-breaker.default} { preset = hystrix }
		circuit-breaker.plain = ${circuit-breaker.default}
		circuit-breaker.a.call-timeout = ${lagom.circuit-breaker.default.reset-timeout}`)
	expect(t, cfg, "copy: call-timeout=1s max-failures=off exception-whitelist=[A]", "a: call-timeout=15s")
	expect(t, cfg.ForServers(), "plain: call-timeout=off", "a: call-timeout=15s")
	if !cfg.Configured("plain") {
		t.Error("a copy of the defaults still names its id")
	}
}

func TestAkkaAndBlackdoor(t *testing.T) {
	cfg := parse(t, `
		akka.circuit-breaker { a { exception-allowlist = ["x.Y"], exponential-backoff = 2.0, max-reset-timeout = 36500d }, telemetry.instrumentations = [x] }
		pekko.circuit-breaker.b.random-factor = 0.2
		black.door.breaker { defaultFailureThresh = 4, defaultSuccessThresh = 2, defaultTimeout = 30 }`)
	expect(t, cfg, "a: exception-whitelist=[x.Y] exponential-backoff=2 max-reset-timeout=876000h0m0s",
		"b: random-factor=0.2 max-failures=4 success-threshold=2 reset-timeout=30s")
	if !slices.Equal(cfg.IDs(), []string{"a", "b"}) {
		t.Errorf("IDs = %v", cfg.IDs())
	}
}

func TestPools(t *testing.T) {
	cfg := parse(t, `
		breaker-panel.pools { db.max-concurrent-calls = 20, default.max-queued-calls = 2, shop.max-concurrent-calls = 30 }
		circuit-breaker {
			a.pool = db
			b { pool = db, max-concurrent-calls = 1 }
			"a/own".max-concurrent-calls = 3
			"a/out".pool = none
			shop.preset = hystrix
			"shop/slow".max-queued-calls = 9
			h.preset = hystrix
			"h/own".max-concurrent-calls = off
		}`)
	expect(t, cfg,
		"a/x: pool=db max-concurrent-calls=20 max-queued-calls=2",
		"b: pool=db max-concurrent-calls=20",
		"a/own: pool=none max-concurrent-calls=3 max-queued-calls=2",
		"a/out: pool=none max-concurrent-calls=auto max-queued-calls=0",
		"shop/cart/add: pool=shop max-concurrent-calls=30",
		"shop/slow: pool=none max-concurrent-calls=30 max-queued-calls=9",
		"h/x: pool=h max-concurrent-calls=10",
		"h/own: pool=none max-concurrent-calls=off",
		"db: pool=none")
}

func TestForServers(t *testing.T) {
	cfg := parse(t, `circuit-breaker {
		default { preset = hystrix, max-failures = 3, slow-call-duration = 1ms, max-attempts = 3, reset-timeout = 2s }
		api { call-timeout = 2s, failure-rate = 30%, caller-deadline = failure, shed-is-failure = on }
	}`)
	servers, err := cfg.ForServers().WithDefaults(conf.Defaults{ID: "same", Set: func(s *conf.Settings) { s.MaxFailures = 3 }})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, servers,
		"x: call-timeout=off max-failures=off failure-rate=off slow-call-duration=off shed-is-failure=off max-attempts=1 reset-timeout=2s",
		"api/users: call-timeout=2s failure-rate=30% max-failures=off caller-deadline=ignore shed-is-failure=on",
		"same: max-failures=3 call-timeout=off")
	if s := servers.Settings("api/users"); s.CallTimeout != 2*time.Second || s.MaxFailures != 0 || s.CallerDeadline != conf.CallerDeadlineIgnore {
		t.Errorf("got %+v", s)
	}
	expect(t, cfg, "x: call-timeout=1s max-attempts=3")
}

func TestPanelSettings(t *testing.T) {
	cfg := parse(t, `breaker-panel { max-breakers = off, fleet {
		url = ["nats://u:s3cret@a:4222", "nats://s3cret@b:4222"], name = shop, instance = 007, user = me, password = s3cret, token = s3cret
		credentials-file = c, nkey-file = n, tls { ca-file = ca, cert-file = cert, key-file = key }
	}}`)
	want := conf.Fleet{
		URL: "nats://u:s3cret@a:4222,nats://s3cret@b:4222", Name: "shop", Instance: "007", User: "me", Password: "s3cret", Token: "s3cret",
		CredentialsFile: "c", NKeyFile: "n", TLS: conf.FleetTLS{CAFile: "ca", CertFile: "cert", KeyFile: "key"},
	}
	if cfg.Fleet() != want || cfg.MaxBreakers() != math.MaxInt {
		t.Errorf("got %v and %d", cfg.Fleet(), cfg.MaxBreakers())
	}

	var out strings.Builder
	for _, value := range []any{cfg, *cfg, want, &want, []conf.Fleet{want}, struct{ hidden conf.Config }{*cfg}} {
		fmt.Fprintf(&out, "%v %+v %#v", value, value, value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		if err := json.NewEncoder(&out).Encode(value); err != nil {
			t.Fatal(err)
		}
	}
	for _, files := range [][]string{
		{"a.conf", "breaker-panel.fleet { pasword = s3cret, token = [s3cret], tls = s3cret }"},
		{"a.conf", "breaker-panel.fleet = s3cret"},
		{"a.yml", "breaker-panel.fleet.password: *s3cret"},
	} {
		_, err := loadFiles(t, files...)
		expectError(t, err, files[0]+":1: ")
		fmt.Fprint(&out, err)
	}
	if text := out.String(); strings.Contains(text, "s3cret") || !strings.Contains(text, "b:4222") {
		t.Errorf("printed %s", text)
	}
}

func TestWhatIsWrittenChoosesThePreset(t *testing.T) {
	const (
		adaptive = "preset=adaptive max-failures=auto reset-timeout=auto max-concurrent-calls=auto call-timeout=auto"
		standard = "preset=standard max-failures=10 max-concurrent-calls=off call-timeout=auto"
		jvm      = "preset=standard max-failures=10 reset-timeout=15s max-concurrent-calls=off call-timeout=10s"
	)
	for text, want := range map[string][]string{
		"circuit-breaker.a { max-attempts = 2, max-failures = auto }":                   {"a: " + adaptive},
		"circuit-breaker.a.reset-timeout = 1s":                                          {"a: " + standard, "a/b: " + standard, "b: " + adaptive},
		"circuit-breaker.default.failure-rate = 50%":                                    {"a: reset-timeout=15s " + standard},
		"circuit-breaker.a { preset = standard }":                                       {"a: " + standard},
		"circuit-breaker { default.preset = hystrix, a.preset = auto }":                 {"a: " + adaptive},
		"circuit-breaker.a { preset = adaptive, max-failures = 3 }":                     {"a: max-failures=3 reset-timeout=auto"},
		"circuit-breaker.a { max-failures = 3, max-concurrent-calls = auto }":           {"a: reset-timeout=15s max-concurrent-calls=auto"},
		"lagom.circuit-breaker.a.enabled = on":                                          {"a: " + jvm, "b: " + jvm},
		"akka.circuit-breaker.a {}, circuit-breaker.b.max-attempts = 2":                 {"a: " + jvm, "b: " + adaptive, "c: " + adaptive},
		"black.door.breaker.defaultSuccessThresh = 1":                                   {"a: " + jvm},
		"circuit-breaker.a.batch-delay = ${lagom.circuit-breaker.default.call-timeout}": {"a: batch-delay=10s"},
	} {
		expect(t, parse(t, text), want...)
	}
	expect(t, parse(t, "").ForServers(), "a: max-concurrent-calls=auto max-failures=off call-timeout=off")
	if why := parse(t, "\ncircuit-breaker.a.window = 1m").Explain("a")[0]; why.Note != "window is set" || !strings.HasSuffix(why.Source, ":2") {
		t.Errorf("the preset is explained as %+v", why)
	}
}
