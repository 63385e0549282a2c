package conf

import (
	"math"
	"time"
)

// Auto is the value of a count or a duration that is set to auto.
const Auto = math.MinInt32

// AutoTimeout is how long call-timeout = auto lets a call with no deadline go
// without progress.
const AutoTimeout = 10 * time.Second

// Settings are the values in force for one breaker. Each field is the key of
// the same name in reference.conf, which gives its meaning and its default.
// Zero turns off a timeout, a limit or a rule, and [Auto] is auto. Rates are percent: 50 is half.
type Settings struct {
	Preset  Preset
	Enabled bool
	Force   Force

	CallTimeout      time.Duration
	IdleTimeout      time.Duration
	Isolation        Isolation
	CancelOnTimeout  bool
	CancelWithCaller bool
	CallerDeadline   CallerDeadline

	ExceptionWhitelist []string
	IgnoredErrors      []string
	CountedErrors      []string

	MaxFailures      int
	FailureRate      float64
	MinimumCalls     int
	SlowCallDuration time.Duration
	SlowCallRate     float64
	Window           time.Duration
	WindowBuckets    int
	// WindowCalls is 100 for window = 100 calls, and 0 for a window of time. If it is
	// set, Window is only the time that recent statistics and retry-budget cover.
	// Code that assigns Window alone gets a window of time.
	WindowCalls int

	ResetTimeout       time.Duration
	ExponentialBackoff float64
	MaxResetTimeout    time.Duration
	RandomFactor       float64
	HalfOpenProbes     int
	HalfOpenRule       HalfOpenRule
	SuccessThreshold   int
	// ProbeTimeout is zero unless set: a probe then has its call's timeout, or
	// ResetTimeout if the call has none.
	ProbeTimeout time.Duration

	// MaxConcurrentCalls and MaxQueuedCalls are the pool's limits when Pool is
	// set, so all members of a pool agree on them.
	MaxConcurrentCalls int
	MaxQueuedCalls     int
	Pool               string
	ShedIsFailure      bool

	RateLimit RateLimit
	RateBurst int
	MaxWait   time.Duration

	Fallback               bool
	MaxConcurrentFallbacks int

	MaxAttempts     int
	AttemptTimeout  time.Duration
	RetryBackoff    time.Duration
	RetryMultiplier float64
	RetryJitter     float64
	MaxRetryBackoff time.Duration
	RetriedErrors   []string
	UnretriedErrors []string
	RetryBudget     float64

	HedgeBudget float64
	HedgeDelay  time.Duration

	RequestCache bool
	RequestLog   bool
	BatchSize    int
	BatchDelay   time.Duration

	Latency        bool
	LatencyWindow  time.Duration
	LatencyBuckets int

	FleetQuorum float64
}

// Preset names a set of built-in defaults.
type Preset string

// The presets.
const (
	// PresetAuto is standard for a breaker whose trip or recovery is tuned, and
	// otherwise adaptive. Settings that are in force have the preset that it chose.
	PresetAuto         Preset = "auto"
	PresetAdaptive     Preset = "adaptive"
	PresetStandard     Preset = "standard"
	PresetHystrix      Preset = "hystrix"
	PresetResilience4j Preset = "resilience4j"
)

// Force overrides what the circuit decides.
type Force string

// The forces. ForceClosed is shadow mode: the circuit moves as usual but
// rejects nothing.
const (
	ForceNone   Force = "none"
	ForceOpen   Force = "open"
	ForceClosed Force = "closed"
)

// HalfOpenRule says how probes decide whether a half-open circuit closes.
type HalfOpenRule string

// Under HalfOpenBySuccesses one failed probe reopens the circuit, and SuccessThreshold
// good ones close it. Under HalfOpenByRate the rate rules judge the probes together.
const (
	HalfOpenBySuccesses HalfOpenRule = "successes"
	HalfOpenByRate      HalfOpenRule = "rate"
)

// Isolation says on which goroutine a call with a timeout runs.
type Isolation string

// With IsolationGoroutine the caller can walk away from work that ignores its
// context. With IsolationInline it cannot.
const (
	IsolationGoroutine Isolation = "goroutine"
	IsolationInline    Isolation = "inline"
)

// CallerDeadline says whether a caller's own deadline can count as a timeout.
type CallerDeadline string

// The ways to treat a caller's deadline.
const (
	CallerDeadlineFailure CallerDeadline = "failure"
	CallerDeadlineIgnore  CallerDeadline = "ignore"
)
