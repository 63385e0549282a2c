package conf_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf"
)

func TestRateLimitsAsPeopleWriteThem(t *testing.T) {
	for written, want := range map[string]string{
		"100/s": "100/s", "100 / S": "100/s", "100/sec": "100/s", "100 per second": "100/s", "600/min": "600/m", "600/Minute": "600/m",
		"5/h": "5/h", "1000/day": "1000/d", "5/200ms": "5/200ms", "30/10 seconds": "30/10s", "0.5/s": "0.5/s", "off": "off",
	} {
		if got := parse(t, "circuit-breaker.a.rate-limit = "+written).Settings("a").RateLimit.String(); got != want {
			t.Errorf("%s is read as %s, want %s", written, got, want)
		}
	}
}

func TestImpossibleLimitsAndHedgesAreErrorsWithTheirLine(t *testing.T) {
	for _, setting := range []string{
		"rate-limit = 100", "rate-limit = 0/s", "rate-limit = -1/s", "rate-limit = 5/0s", "rate-limit = 5/60", "rate-limit = 5/fortnight",
		"rate-limit = NaN/s", `rate-limit = "1e30/s"`, "rate-limit = /s", "rate-limit = 5/", "rate-burst = 0", "max-wait = -1s",
		"hedge-budget = 101%", "hedge-budget = 0.05", "hedge-delay = 0", "hedge-delay = 2s, hedge-budget = 5%, call-timeout = 1s",
	} {
		key, _, _ := strings.Cut(setting, " ")
		if _, err := conf.Parse("circuit-breaker.a {\n" + setting + "\n}"); !strings.Contains(fmt.Sprint(err), ":2") || !strings.Contains(fmt.Sprint(err), key) {
			t.Errorf("%s gives %v", setting, err)
		}
	}
}

func TestAPoolSharesWhatItHas(t *testing.T) {
	cfg := parse(t, `
		breaker-panel.pools { rate { rate-limit = 5/s }, slots { max-concurrent-calls = 3 }, both { rate-limit = 6/s, rate-burst = 2, max-concurrent-calls = 4 } }
		circuit-breaker { a.pool = rate, b { pool = slots, rate-limit = 7/s }, c.pool = both, "c/own".rate-limit = off }`)
	for id, want := range map[string]string{
		"a": fmt.Sprint("5/s rate ", conf.Auto, ";  ", conf.Auto), "b": fmt.Sprint("7/s  ", conf.Auto, "; slots 3"),
		"c/x": "6/s both 2; both 4", "c/own": fmt.Sprint("off  ", conf.Auto, "; both 4"),
	} {
		s := cfg.Settings(id)
		if got := fmt.Sprintf("%v %s %d; %s %d", s.RateLimit, s.RateLimit.Pool, s.RateBurst, s.Pool, s.MaxConcurrentCalls); got != want {
			t.Errorf("%s has %q, want %q", id, got, want)
		}
	}
	if warnings := cfg.Warnings(); len(warnings) != 0 {
		t.Errorf("the warnings are %v", warnings)
	}
}
