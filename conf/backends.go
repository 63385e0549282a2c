package conf

// ForBackends returns the view for the breaker of one backend of a balanced
// dependency, id/host:port. It inherits the rules by which a circuit opens and
// closes. Timeouts, limits, retries and hedging are off, since the breaker of the
// whole dependency has applied them, and a force holds only if it is set for this very id.
func (c *Config) ForBackends() *Config { return c.view((*resolution).restrictToBackend) }

// offForBackends has the keys that must apply only once per call, each with its value for off.
var offForBackends = map[string]any{
	keyCallTimeout: noTime, "idle-timeout": noTime,
	keyPool: "", keyMaxConcurrentCalls: 0, keyMaxQueuedCalls: 0, keyRateLimit: RateLimit{},
	keyMaxAttempts: 1, keyAttemptTimeout: noTime, keyHedgeBudget: 0.0,
}

func (r *resolution) restrictToBackend() {
	const source, note = "balancer", "left to the breaker of the whole dependency"
	for name, off := range offForBackends {
		r.impose(source, name, off, note)
	}
	if force := r.get(keyForce); !force.is(ForceNone) && (force.depth >= layersPerLevel || len(r.names) == 0 || r.names[0] != r.id) {
		r.impose(source, keyForce, ForceNone, note)
	}
}
