package conf

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// RateLimit is so many calls in so much time. The zero value is no limit.
type RateLimit struct {
	Calls float64
	Per   time.Duration
	// Pool names the pool whose members share the limit, if any. It is worked out
	// from the setting pool, and cannot be set.
	Pool string
}

// PerSecond is the limit in calls a second.
func (r RateLimit) PerSecond() float64 {
	if r.Calls == 0 {
		return 0
	}
	return r.Calls / r.Per.Seconds()
}

// String returns the limit as it is written in a file, such as "100/s" or "5/200ms".
func (r RateLimit) String() string {
	if r.Calls == 0 {
		return off
	}
	unit, ok := map[time.Duration]string{time.Second: "s", time.Minute: "m", time.Hour: "h", 24 * time.Hour: "d"}[r.Per]
	if !ok {
		unit = r.Per.String()
	}
	return strconv.FormatFloat(r.Calls, 'f', -1, 64) + "/" + unit
}

// rateLimit rejects a bare number, which has no period.
func rateLimit() kind[RateLimit] {
	const digits = "0123456789"
	const slowest, fastest = 1.0 / (366 * 24 * 60 * 60), 1e9
	return kind[RateLimit]{
		want: "calls in a time, such as 100/s, 600/m or 5/200ms, from one a year to a billion a second, or off",
		read: func(v *hocon.Value) (RateLimit, bool) {
			count, period, _ := strings.Cut(strings.Replace(word(v), " per ", "/", 1), "/")
			if period = strings.TrimSpace(period); !strings.ContainsAny(period, digits) {
				period = "1" + period
			}
			calls, badCount := hocon.NewString(v.Origin(), count).Float()
			per, badTime := hocon.NewString(v.Origin(), period).Duration()
			hasUnit := strings.Trim(period, digits+".") != ""
			return RateLimit{Calls: calls, Per: per}, badCount == nil && badTime == nil && hasUnit && calls != 0
		},
		valid: func(r RateLimit) bool {
			return r.Calls == 0 || r.Per > 0 && slowest <= r.PerSecond() && r.PerSecond() <= fastest
		},
		show: func(r RateLimit) any { return r.String() },
		other: func(r RateLimit) RateLimit {
			return RateLimit{Calls: math.Floor(r.Calls) + 1, Per: r.Per + time.Second}
		},
	}.withKeyword(isOff, RateLimit{})
}

// shareRateLimit gives a member of a pool that pool's rate limit, if it has one,
// unless the member's own rate-limit overrides the pool setting, which is at place.
func (c *Config) shareRateLimit(r *resolution, pool string, place choice) {
	limits := c.poolChain(pool)
	shared := limits.find(keyRateLimit)
	if shared.entry == nil || r.get(keyRateLimit).overrides(place) {
		return
	}
	limit, note := shared.value.(RateLimit), "from the pool "+pool
	if limit.Calls != 0 {
		limit.Pool = pool
	}
	burst := append(limits, c.builtIn.standard).find(keyRateBurst)
	r.derived[keyRateLimit] = choice{shared.with(limit, note), place.depth}
	r.derived[keyRateBurst] = choice{burst.with(burst.value, note), place.depth}
}

// sharesOnlyRate reports whether a pool is written with a rate limit and no bulkhead.
func (c *Config) sharesOnlyRate(pool string) bool {
	for _, l := range []level{c.pools[pool], c.pools[defaultID]} {
		if limits := (chain{l.files, l.code}); l.implied != nil || limits.find(keyMaxConcurrentCalls).entry != nil || limits.find(keyMaxQueuedCalls).entry != nil {
			return false
		}
	}
	return chain{c.pools[pool].files, c.pools[pool].code}.find(keyRateLimit).entry != nil
}
