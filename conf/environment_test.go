package conf_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf"
)

func setVariables(t *testing.T, variables ...string) {
	for _, v := range variables {
		name, value, _ := strings.Cut(v, "=")
		t.Setenv("BREAKERPANEL_"+name, value)
	}
}

func TestVariablesBeatFiles(t *testing.T) {
	setVariables(t, "USER_SERVICE_MAX_FAILURES=7", "PAYMENTS_REFUND_WINDOW=50 calls", "DEFAULT_CALL_TIMEOUT=3s", "USERSERVICE_MAX_RESET_TIMEOUT=1h",
		"LATE_ID_IGNORED_ERRORS=A,B", "CODED_MAXATTEMPTS=2", "GET_USER_CALL_TIMEOUT=4s", "POOLS_DB_MAX_CONCURRENT_CALLS=9",
		"FLEET_PASSWORD=${literal}", "MAX_BREAKERS=5", "SEARCH_LATENCY_WINDOW=2m", "BY_LATENCY_WINDOW=3m")
	files := parse(t, `breaker-panel.pools.db.max-concurrent-calls = 1
		hystrix.command.GetUser.execution.timeout.enabled = false
		circuit-breaker {
			default { call-timeout = 1s, preset = standard }
			userService { max-failures = 3, call-timeout = 2s, pool = db }
			"payments/refund".failure-rate = 50%
			by-latency {}
		}`)
	cfg := withDefaults(t, files, code("coded", func(s *conf.Settings) { s.MaxAttempts, s.Fallback = 5, false }))
	expect(t, cfg,
		"userService/find: max-failures=7 call-timeout=2s max-reset-timeout=1h0m0s max-concurrent-calls=9",
		"payments/refund: window=50calls call-timeout=3s", "coded: max-attempts=2 fallback=off", "GetUser: call-timeout=4s",
		"Late.Id/x: ignored-errors=[A,B]", "search: latency-window=2m0s window=10s", "by-latency: window=3m0s latency-window=1m0s")
	if got := cfg.Settings("late-id").IgnoredErrors; len(got) != 2 || cfg.Settings("other").IgnoredErrors != nil || len(cfg.ErrorNames()) != 2 {
		t.Errorf("got %v and %v", got, cfg.ErrorNames())
	}
	if e := explained(t, cfg, "userService", "max-failures"); e.Source != "BREAKERPANEL_USER_SERVICE_MAX_FAILURES" || e.Path != "" {
		t.Errorf("got %+v", e)
	}
	if cfg.Fleet().Password != "${literal}" || cfg.MaxBreakers() != 5 || cfg.Warnings() != nil {
		t.Errorf("got %v, %d, %v", cfg.Fleet(), cfg.MaxBreakers(), cfg.Warnings())
	}
}

func TestVariablesAddUpForAnIDThatNoFileNames(t *testing.T) {
	setVariables(t, "SEARCH_CALL_TIMEOUT=3s", "SEARCH_MAX_FAILURES=7")
	expect(t, parse(t, ""), "search: call-timeout=3s max-failures=7")
}

func TestAWrongVariableIsNamed(t *testing.T) {
	for variables, want := range map[string]string{
		"USERS_MAX_FAILURE=1":     "did you mean the key MAX_FAILURES?",
		"MAX_FAILURES=1":          "BREAKERPANEL_DEFAULT_MAX_FAILURES",
		"=1":                      "names no key",
		"USERS_MAX_FAILURES=many": `found "many"`,
		"A_B_FALLBACK=off":        `"a-b" or fallback of "a.b"`,
		"USERS_LATENCY_WINDOW=1m": `"users" or window of "users-latency"`,
		"NEW_WINDOW=1ms":          "buckets of at least 1ms",
		"USERS_MAXATTEMPTS=1 USERS_MAX_ATTEMPTS=2": "disagrees",
	} {
		t.Run(variables, func(t *testing.T) {
			all := strings.Fields(variables)
			setVariables(t, all...)
			name, _, _ := strings.Cut(all[len(all)-1], "=")
			_, err := conf.Parse("circuit-breaker { a-b {}, a.b {}, users {}, users-latency {} }")
			expectError(t, err, "BREAKERPANEL_"+name+": ", want)
		})
	}
	setVariables(t, "USERS_FALLBACK=off")
	_, err := parse(t, "circuit-breaker.users {}").WithDefaults(code("Users", func(*conf.Settings) {}))
	expectError(t, err, "BREAKERPANEL_USERS_FALLBACK: could mean")
}

func TestDoubtfulVariablesWarn(t *testing.T) {
	setVariables(t, "USRES_FALLBACK=off", "POOLS_DB_RATE_LIMIT=1/s", "USERS_CALL_TIMEOUT=5")
	warnings := parse(t, "circuit-breaker.users {}").Warnings()
	expectError(t, fmt.Errorf("%v", warnings), "", `did you mean "users"?`, "names no pool", "BREAKERPANEL_USERS_CALL_TIMEOUT: call-timeout: has no unit")
}

func TestAWrongVariableAlwaysGetsTheSameMessage(t *testing.T) {
	setVariables(t, "POOLS_A_B_RATE_LIMIT=1/s", "COLOUR=red", "FLEET_PASSWORD=x")
	const want = "BREAKERPANEL_COLOUR: names no key, as in BREAKERPANEL_USERS_MAX_FAILURES\n" +
		`BREAKERPANEL_POOLS_A_B_RATE_LIMIT: could mean rate-limit of "a-b" or rate-limit of "a_b"; set it in a file, or rename one of them`
	for range 20 {
		if _, err := conf.Parse("breaker-panel.pools { ab {}, a_b {}, a-b {} }"); fmt.Sprint(err) != want {
			t.Fatal(err)
		}
	}
}

func TestAVariableWithAStrayWordInItsIDWarns(t *testing.T) {
	for variable, warns := range map[string]bool{
		"CIRCUIT_BREAKER_USERS_MAX_FAILURES=3": true,
		"USERS_RETRY_MAX_ATTEMPTS=3":           true,
		"USERS_SLIDING_WINDOW=1m":              true,
		"DEFAULT_CIRCUIT_ENABLED=off":          true,
		"ORDERS_RETRY_MAX_FAILURES=3":          false,
		"USERS_SEARCH_MAX_ATTEMPTS=3":          false,
		"POOL_SERVICE_MAX_FAILURES=3":          false,
	} {
		t.Run(variable, func(t *testing.T) {
			setVariables(t, variable)
			if got := parse(t, "circuit-breaker.users {}").Warnings(); (got != nil) != warns {
				t.Errorf("warnings = %v", got)
			}
		})
	}
}

func TestASharedLastWordIsNotEnoughForAHint(t *testing.T) {
	setVariables(t, "USERS_TIMEOUT=1s", "USERS_CAL_TIMEOUT=1s")
	_, err := conf.Load()
	if expectError(t, err, "", "CALL_TIMEOUT?"); strings.Count(err.Error(), "did you mean") != 1 {
		t.Error(err)
	}
}

func TestAListInAVariableMayHaveBrackets(t *testing.T) {
	setVariables(t, "A_IGNORED_ERRORS=[sql.ErrNoRows, http.404]", "B_IGNORED_ERRORS=[]")
	cfg := parse(t, "circuit-breaker.default.ignored-errors = [io.EOF]")
	expect(t, cfg, "a: ignored-errors=[sql.ErrNoRows,http.404]", "b: ignored-errors=[]")
}
