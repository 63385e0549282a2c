package panelhttp_test

import (
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

// Reads, closes, cancellations and timeouts fall on the same instants here.
func TestEachRequestIsCountedOnceHoweverItEnds(t *testing.T) {
	const callers, each = 10, 30
	bothProtocols(t, "b { call-timeout = 600ms, max-failures = off, max-concurrent-calls = 8 }", func(c client) {
		var group sync.WaitGroup
		for seed := range uint64(callers) {
			group.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				soon := func() time.Duration { return time.Duration(1+random.IntN(3)) * 300 * ms }
				for range each {
					path := []string{"/drip", "/broken", "/status/200", "/status/500", "/wait/600ms"}[random.IntN(5)]
					req := c.request(http.MethodPost, path, io.MultiReader(strings.NewReader("x")))
					resp, err := c.transport.RoundTrip(req.WithContext(c.CancelledAfter(soon())))
					if err != nil {
						time.Sleep(soon())
						continue
					}
					if random.IntN(2) == 0 && mayCloseBesideRead(resp) {
						time.AfterFunc(soon(), func() { resp.Body.Close() })
					}
					if random.IntN(2) == 0 {
						_, _ = io.Copy(io.Discard, resp.Body)
					}
				}
			})
		}
		group.Wait()
		c.Pass(time.Minute)
		status := c.Breaker().Status()
		totals := status.Totals
		at.Equal(c, totals.Successes+totals.Failures+totals.Timeouts+totals.Ignored+totals.Shed, callers*each)
		at.Equal(c, status.InFlight, 0)
	})
}
