package conf

import (
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// The keys that other parts of the package refer to.
const (
	keyPreset             = "preset"
	keyForce              = "force"
	keyCallTimeout        = "call-timeout"
	keyIsolation          = "isolation"
	keyCallerDeadline     = "caller-deadline"
	keyWhitelist          = "exception-whitelist"
	keyIgnoredErrors      = "ignored-errors"
	keyCountedErrors      = "counted-errors"
	keyMinimumCalls       = "minimum-calls"
	keySlowCallRate       = "slow-call-rate"
	keyHalfOpenRule       = "half-open-rule"
	keyMaxFailures        = "max-failures"
	keyFailureRate        = "failure-rate"
	keySlowCallDuration   = "slow-call-duration"
	keyWindow             = "window"
	keyWindowBuckets      = "window-buckets"
	keyResetTimeout       = "reset-timeout"
	keyBackoff            = "exponential-backoff"
	keyRandomFactor       = "random-factor"
	keyHalfOpenProbes     = "half-open-probes"
	keyMaxResetTimeout    = "max-reset-timeout"
	keySuccessThreshold   = "success-threshold"
	keyProbeTimeout       = "probe-timeout"
	keyMaxConcurrentCalls = "max-concurrent-calls"
	keyMaxQueuedCalls     = "max-queued-calls"
	keyPool               = "pool"
	keyShedIsFailure      = "shed-is-failure"
	keyRateLimit          = "rate-limit"
	keyRateBurst          = "rate-burst"
	keyMaxWait            = "max-wait"
	keyHedgeBudget        = "hedge-budget"
	keyHedgeDelay         = "hedge-delay"
	keyMaxFallbacks       = "max-concurrent-fallbacks"
	keyMaxAttempts        = "max-attempts"
	keyRetryBackoff       = "retry-backoff"
	keyRetryMultiplier    = "retry-multiplier"
	keyRetryJitter        = "retry-jitter"
	keyMaxRetryBackoff    = "max-retry-backoff"
	keyRetriedErrors      = "retried-errors"
	keyUnretriedErrors    = "unretried-errors"
	keyAttemptTimeout     = "attempt-timeout"
	keyRequestCache       = "request-cache"
	keyLatencyWindow      = "latency-window"
	keyLatencyBuckets     = "latency-buckets"
)

// keys ties each key to its field and its kind, in the order of reference.conf.
var keys = []*key{
	newKey(keyPreset, oneOf(PresetAuto, PresetAdaptive, PresetStandard, PresetHystrix, PresetResilience4j), func(s *Settings) *Preset { return &s.Preset }),
	newKey("enabled", flag(), func(s *Settings) *bool { return &s.Enabled }),
	newKey(keyForce, oneOf(ForceNone, ForceOpen, ForceClosed), func(s *Settings) *Force { return &s.Force }),
	newKey(keyCallTimeout, orAuto(orOff(duration())), func(s *Settings) *time.Duration { return &s.CallTimeout }),
	newKey("idle-timeout", orAuto(orOff(duration())), func(s *Settings) *time.Duration { return &s.IdleTimeout }),
	newKey(keyIsolation, oneOf(IsolationGoroutine, IsolationInline), func(s *Settings) *Isolation { return &s.Isolation }),
	newKey("cancel-on-timeout", flag(), func(s *Settings) *bool { return &s.CancelOnTimeout }),
	newKey("cancel-with-caller", flag(), func(s *Settings) *bool { return &s.CancelWithCaller }),
	newKey(keyCallerDeadline, oneOf(CallerDeadlineFailure, CallerDeadlineIgnore), func(s *Settings) *CallerDeadline { return &s.CallerDeadline }),
	newKey(keyWhitelist, errorNames(), func(s *Settings) *[]string { return &s.ExceptionWhitelist }),
	newKey(keyIgnoredErrors, errorNames(), func(s *Settings) *[]string { return &s.IgnoredErrors }),
	newKey(keyCountedErrors, errorNamesOr("all"), func(s *Settings) *[]string { return &s.CountedErrors }),
	newKey(keyMaxFailures, orAuto(orOff(count(1))), func(s *Settings) *int { return &s.MaxFailures }),
	newKey(keyFailureRate, rate(), func(s *Settings) *float64 { return &s.FailureRate }),
	newKey(keyMinimumCalls, count(1), func(s *Settings) *int { return &s.MinimumCalls }),
	newKey(keySlowCallDuration, orOff(duration()), func(s *Settings) *time.Duration { return &s.SlowCallDuration }),
	newKey(keySlowCallRate, rate(), func(s *Settings) *float64 { return &s.SlowCallRate }),
	windowKey(),
	newKey(keyWindowBuckets, buckets(), func(s *Settings) *int { return &s.WindowBuckets }),
	newKey(keyResetTimeout, orAuto(duration()), func(s *Settings) *time.Duration { return &s.ResetTimeout }),
	newKey(keyBackoff, multiplier(), func(s *Settings) *float64 { return &s.ExponentialBackoff }),
	newKey(keyMaxResetTimeout, orOff(duration()), func(s *Settings) *time.Duration { return &s.MaxResetTimeout }),
	newKey(keyRandomFactor, fraction(), func(s *Settings) *float64 { return &s.RandomFactor }),
	newKey(keyHalfOpenProbes, count(1), func(s *Settings) *int { return &s.HalfOpenProbes }),
	newKey(keyHalfOpenRule, oneOf(HalfOpenBySuccesses, HalfOpenByRate), func(s *Settings) *HalfOpenRule { return &s.HalfOpenRule }),
	newKey(keySuccessThreshold, count(1), func(s *Settings) *int { return &s.SuccessThreshold }),
	newKey(keyProbeTimeout, durationOrAuto(), func(s *Settings) *time.Duration { return &s.ProbeTimeout }),
	newKey(keyMaxConcurrentCalls, orAuto(orOff(count(1))), func(s *Settings) *int { return &s.MaxConcurrentCalls }),
	newKey(keyMaxQueuedCalls, countOffIs(0), func(s *Settings) *int { return &s.MaxQueuedCalls }),
	newKey(keyPool, poolName(), func(s *Settings) *string { return &s.Pool }),
	newKey(keyShedIsFailure, flag(), func(s *Settings) *bool { return &s.ShedIsFailure }),
	newKey(keyRateLimit, rateLimit(), func(s *Settings) *RateLimit { return &s.RateLimit }),
	newKey(keyRateBurst, orAuto(count(1)), func(s *Settings) *int { return &s.RateBurst }),
	newKey(keyMaxWait, orAuto(orOff(duration())), func(s *Settings) *time.Duration { return &s.MaxWait }),
	newKey("fallback", flag(), func(s *Settings) *bool { return &s.Fallback }),
	newKey(keyMaxFallbacks, orOff(count(1)), func(s *Settings) *int { return &s.MaxConcurrentFallbacks }),
	newKey(keyMaxAttempts, countOffIs(1), func(s *Settings) *int { return &s.MaxAttempts }),
	newKey(keyAttemptTimeout, orOff(duration()), func(s *Settings) *time.Duration { return &s.AttemptTimeout }),
	newKey(keyRetryBackoff, orOff(duration()), func(s *Settings) *time.Duration { return &s.RetryBackoff }),
	newKey(keyRetryMultiplier, multiplier(), func(s *Settings) *float64 { return &s.RetryMultiplier }),
	newKey(keyRetryJitter, fraction(), func(s *Settings) *float64 { return &s.RetryJitter }),
	newKey(keyMaxRetryBackoff, orOff(duration()), func(s *Settings) *time.Duration { return &s.MaxRetryBackoff }),
	newKey(keyRetriedErrors, errorNamesOr("failures"), func(s *Settings) *[]string { return &s.RetriedErrors }),
	newKey(keyUnretriedErrors, errorNames(), func(s *Settings) *[]string { return &s.UnretriedErrors }),
	newKey("retry-budget", budget(), func(s *Settings) *float64 { return &s.RetryBudget }),
	newKey(keyHedgeBudget, rate(), func(s *Settings) *float64 { return &s.HedgeBudget }),
	newKey(keyHedgeDelay, orAuto(duration()), func(s *Settings) *time.Duration { return &s.HedgeDelay }),
	newKey(keyRequestCache, flag(), func(s *Settings) *bool { return &s.RequestCache }),
	newKey("request-log", flag(), func(s *Settings) *bool { return &s.RequestLog }),
	newKey("batch-size", orOff(count(1)), func(s *Settings) *int { return &s.BatchSize }),
	newKey("batch-delay", orOff(duration()), func(s *Settings) *time.Duration { return &s.BatchDelay }),
	newKey("latency", flag(), func(s *Settings) *bool { return &s.Latency }),
	newKey(keyLatencyWindow, duration(), func(s *Settings) *time.Duration { return &s.LatencyWindow }),
	newKey(keyLatencyBuckets, buckets(), func(s *Settings) *int { return &s.LatencyBuckets }),
	newKey("fleet-quorum", rate(), func(s *Settings) *float64 { return &s.FleetQuorum }),
}

// errorListKeys are those that hold names of errors.
var errorListKeys = []string{keyWhitelist, keyIgnoredErrors, keyCountedErrors, keyRetriedErrors, keyUnretriedErrors}

// A syntax reads the values of one key.
type syntax struct {
	// want completes "expected ...".
	want  string
	parse func(*hocon.Value) (value any, ok bool)
}

func (k kind[T]) syntax() syntax {
	return syntax{k.want, func(v *hocon.Value) (any, bool) {
		value, ok := k.read(v)
		return value, ok && k.valid(value)
	}}
}

// A key is a kind bound to a field of Settings, with the type erased so that
// all keys fit in one table.
type key struct {
	name string
	syntax
	unit  string
	get   func(*Settings) any
	set   func(*Settings, any)
	valid func(any) bool
	show  func(any) any
	// vary gives the field another value.
	vary func(*Settings)
}

func newKey[T any](name string, k kind[T], field func(*Settings) *T) *key {
	return &key{
		name: name, syntax: k.syntax(), unit: k.unit,
		get:   func(s *Settings) any { return *field(s) },
		set:   func(s *Settings, value any) { *field(s) = value.(T) },
		valid: func(value any) bool { return k.valid(value.(T)) },
		show:  func(value any) any { return k.show(value.(T)) },
		vary:  func(s *Settings) { *field(s) = k.other(*field(s)) },
	}
}

var keysByName = func() map[string]*key {
	byName := map[string]*key{}
	for _, k := range keys {
		byName[k.name] = k
	}
	return byName
}()

// keyNamed returns nil for an unknown name.
func keyNamed(name string) *key { return keysByName[name] }

func keyNames() []string {
	names := make([]string, 0, len(keys))
	for _, k := range keys {
		names = append(names, k.name)
	}
	return names
}

func equal(a, b any) bool {
	if list, ok := a.([]string); ok {
		other, _ := b.([]string)
		return slices.Equal(list, other)
	}
	return a == b
}

// clone returns a copy that shares no list with s.
func (s Settings) clone() Settings {
	s.ExceptionWhitelist = slices.Clone(s.ExceptionWhitelist)
	s.IgnoredErrors = slices.Clone(s.IgnoredErrors)
	s.CountedErrors = slices.Clone(s.CountedErrors)
	s.RetriedErrors = slices.Clone(s.RetriedErrors)
	s.UnretriedErrors = slices.Clone(s.UnretriedErrors)
	return s
}
