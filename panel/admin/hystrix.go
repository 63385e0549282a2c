package admin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

const hystrixPeriod = 500 * time.Millisecond

func (h *handler) serveHystrix(x exchange) {
	h.stream(x, feed{
		period: hystrixPeriod, frames: h.hystrix, after: time.Now(),
		open: func(ctx context.Context, x exchange, _ func()) (viewer, error) {
			return newEventViewer(ctx, x, "", "ping: \n\n")
		},
	})
}

// renderHystrix writes an event for each command, then each pool, then each collapser.
func renderHystrix(statuses []*panel.Status) []byte {
	const commandSize = 1900
	events := bytes.NewBuffer(make([]byte, 0, commandSize*len(statuses)))
	encoder := json.NewEncoder(events)
	write := func(record any) {
		events.WriteString("data: ")
		_ = encoder.Encode(record) // These records always encode.
		events.WriteByte('\n')
	}
	pools := newPoolNames(statuses)
	for _, s := range statuses {
		write(commandOf(s, pools.of(s)))
	}
	for _, pool := range poolsOf(statuses, pools) {
		write(pool)
	}
	for _, s := range statuses {
		if s.Activity.Batches > 0 {
			write(collapserOf(s))
		}
	}
	return events.Bytes()
}

func headerOf(kind, name string, s *panel.Status) hystrixHeader {
	return hystrixHeader{Type: kind, Name: idtext.Encode(name), CurrentTime: s.Time.UnixMilli(), ReportingHosts: 1}
}

func commandOf(s *panel.Status, pool string) *hystrixCommand {
	set, calls, around, l := &s.Settings, &s.Rolling, &s.RollingActivity, &s.Latency
	group := s.ID
	if i := strings.LastIndexByte(group, '/'); i > 0 {
		group = group[:i]
	}
	spread := hystrixSpread{
		P0:  new(l.Min.Milliseconds()),
		P25: l.P25.Milliseconds(), P50: l.P50.Milliseconds(), P75: l.P75.Milliseconds(), P90: l.P90.Milliseconds(),
		P95: l.P95.Milliseconds(), P99: l.P99.Milliseconds(), P995: l.P995.Milliseconds(), P100: l.Max.Milliseconds(),
	}
	fellBack := around.FallbackSuccesses + around.FallbackFailures + around.FallbackRejections
	missing := calls.Failed() - min(fellBack, calls.Failed())
	c := &hystrixCommand{
		hystrixHeader: headerOf("HystrixCommand", s.ID, s),
		Group:         idtext.Encode(group), ThreadPool: idtext.Encode(cmp.Or(pool, group)),

		Open:            s.State != panel.Closed && s.Force != panel.ForceClosed,
		ErrorPercentage: 100 * s.Window.Failures / max(s.Window.Calls, 1),
		ErrorCount:      s.Window.Failures, RequestCount: s.Window.Calls,

		Success: calls.Successes, Failure: calls.Failures, Timeout: calls.Timeouts, ShortCircuited: calls.Rejected,
		BadRequests: calls.Ignored, FromCache: around.CacheHits, Collapsed: around.Collapsed,
		FallbackSuccess: around.FallbackSuccesses, FallbackFailure: around.FallbackFailures,
		FallbackRejection: around.FallbackRejections, FallbackMissing: missing,
		ExceptionsThrown: calls.Ignored + around.FallbackFailures + around.FallbackRejections + missing,

		Concurrent: s.InFlight, MaxConcurrent: s.PeakInFlight,
		ExecuteMean: l.Mean.Milliseconds(), TotalMean: l.Mean.Milliseconds(), Execute: spread, Total: spread,

		ForceOpen: s.Force == panel.ForceOpen, ForceClosed: s.Force == panel.ForceClosed,
		CircuitEnabled:  set.MaxFailures > 0 || set.FailureRate > 0 || set.SlowCallDuration > 0,
		VolumeThreshold: set.MinimumCalls, SleepWindow: set.ResetTimeout.Milliseconds(), ErrorThreshold: int(set.FailureRate),
		ThreadTimeout: set.CallTimeout.Milliseconds(), CallTimeout: set.CallTimeout.Milliseconds(), Interrupt: set.CancelOnTimeout,
		MaxCalls: set.MaxConcurrentCalls, MaxFallbacks: set.MaxConcurrentFallbacks, Window: set.Window.Milliseconds(),
		RequestCache: set.RequestCache, RequestLog: set.RequestLog,
	}
	if set.Isolation == conf.IsolationInline {
		c.Strategy, c.SemaphoreRejected = "SEMAPHORE", calls.Shed
	} else {
		c.Strategy, c.PoolRejected = "THREAD", calls.Shed
	}
	if set.Pool != "" && set.Pool != group {
		c.PoolOverride = new(c.ThreadPool)
	}
	return c
}

// poolNames holds the names of the shared pools.
type poolNames map[string]bool

func newPoolNames(statuses []*panel.Status) poolNames {
	names := poolNames{}
	for _, s := range statuses {
		names[s.Settings.Pool] = true
	}
	return names
}

// of names a breaker's pool. A limit of its own is a pool with one member,
// unless it is inline: Hystrix calls that a semaphore.
func (shared poolNames) of(s *panel.Status) string {
	switch set := &s.Settings; {
	case set.Pool != "":
		return set.Pool
	case set.MaxConcurrentCalls == 0 || set.Isolation == conf.IsolationInline:
		return ""
	case shared[s.ID]:
		return s.ID + " (own limit)"
	}
	return s.ID
}

func poolsOf(statuses []*panel.Status, names poolNames) []*hystrixPool {
	var pools []*hystrixPool
	byName := map[string]*hystrixPool{}
	for _, s := range statuses {
		name, size := names.of(s), s.Settings.MaxConcurrentCalls
		if name == "" {
			continue
		}
		p := byName[name]
		if p == nil {
			p = &hystrixPool{
				hystrixHeader: headerOf("HystrixThreadPool", name, s),
				Active:        s.PoolRunning, QueueSize: s.PoolQueued, Core: size, Largest: size, Maximum: size, Size: size,
				QueueLimit: s.Settings.MaxQueuedCalls, Window: s.Settings.Window.Milliseconds(),
			}
			byName[name], pools = p, append(pools, p)
		}
		p.Completed += ran(s.Totals)
		p.Tasks += ran(s.Totals) + uint64(s.InFlight+s.Queued)
		p.Executed += ran(s.Rolling)
		p.Rejections += s.Rolling.Shed
		// Members may have peaked at different times, so this is an upper bound.
		if p.MaxActive += s.PeakInFlight; size > 0 {
			p.MaxActive = min(p.MaxActive, size)
		}
	}
	return pools
}

func ran(t panel.Totals) uint64 { return t.Calls() - t.Rejected - t.Shed }

func collapserOf(s *panel.Status) *hystrixCollapser {
	sizes, around := &s.BatchSizes, &s.RollingActivity
	return &hystrixCollapser{
		hystrixHeader: headerOf("HystrixCollapser", s.ID, s),
		Batched:       around.Collapsed, Batches: around.Batches, FromCache: around.CacheHits, Mean: sizes.Mean,
		Sizes: hystrixSpread{
			P25: int64(sizes.P25), P50: int64(sizes.P50), P75: int64(sizes.P75), P90: int64(sizes.P90),
			P95: int64(sizes.P95), P99: int64(sizes.P99), P995: int64(sizes.P995), P100: int64(sizes.Max),
		},
		MaxBatch: s.Settings.BatchSize, Delay: s.Settings.BatchDelay.Milliseconds(), RequestCache: s.Settings.RequestCache,
	}
}
