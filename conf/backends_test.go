package conf_test

import (
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
)

func TestABackendInheritsOnlyTheRulesOfItsCircuit(t *testing.T) {
	cfg, err := conf.Parse(`
		breaker-panel.pools.shared { max-concurrent-calls = 4, max-queued-calls = 9, rate-limit = 5/s }
		circuit-breaker {
			search { max-failures = 4, reset-timeout = 3s, force = open, pool = shared, call-timeout = 2s, idle-timeout = 1s
				max-attempts = 3, attempt-timeout = 1s, hedge-budget = 5% }
			"search/10.0.0.2:80".force = open
		}`)
	if err != nil {
		t.Fatal(err)
	}
	s := cfg.ForBackends().Settings("search/10.0.0.1:80")
	if s.MaxFailures != 4 || s.ResetTimeout != 3*time.Second || s.Force != conf.ForceNone || s.MaxAttempts != 1 ||
		s.Pool != "" || s.MaxConcurrentCalls != 0 || s.MaxQueuedCalls != 0 || s.RateLimit != (conf.RateLimit{}) ||
		s.CallTimeout != 0 || s.IdleTimeout != 0 || s.AttemptTimeout != 0 || s.HedgeBudget != 0 {
		t.Errorf("the settings are %+v", s)
	}
	if force := cfg.ForBackends().Settings("search/10.0.0.2:80").Force; force != conf.ForceOpen {
		t.Errorf("a backend's own force is %v", force)
	}
	for _, e := range cfg.ForBackends().Explain("search/10.0.0.1:80") {
		if e.Key == "rate-limit" && (e.Text != "off" || e.Source != "balancer") {
			t.Errorf("the explanation is %+v", e)
		}
	}
}
