package conf

// ForBackends returns the view for the breaker of one backend of a balanced
// dependency, id/host:port. It inherits the rules by which a circuit opens and
// closes. Timeouts, limits, retries and hedging are off, since the breaker of the
// whole dependency has applied them, and a force holds only if it is set for this very id.
func (c *Config) ForBackends() *Config {
	view := *c
	view.restrict = (*resolution).restrictToBackend
	return &view
}

// offForBackends has the keys that act once for a call, each with its value for off.
var offForBackends = map[string]any{
	keyCallTimeout: noTime, "idle-timeout": noTime,
	keyPool: "", keyMaxConcurrentCalls: 0, keyMaxQueuedCalls: 0, keyRateLimit: RateLimit{},
	keyMaxAttempts: 1, keyAttemptTimeout: noTime, keyHedgeBudget: 0.0,
}

func (r *resolution) restrictToBackend() {
	impose := func(name string, value any) {
		r.derived[name] = choice{entry: &entry{value: value, origin: origin{name: "balancer"}, note: "left to the breaker of the whole dependency"}}
	}
	for name, off := range offForBackends {
		impose(name, off)
	}
	if force := r.get(keyForce); !force.is(ForceNone) && (force.depth >= layersPerLevel || len(r.names) == 0 || r.names[0] != r.id) {
		impose(keyForce, ForceNone)
	}
}
