package panelredis_test

import (
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/internal/redistest"
	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelredis"
)

// Keys of the first and the second master.
const onFirst, onSecond = "b", "c"

func nodeID(s *redistest.Server) string { return at.ID + "/" + s.Addr }

func TestCluster(t *testing.T) {
	t.Parallel()
	masters, replica := redistest.NewCluster(t)
	first := masters[0]
	options := redis.UniversalOptions{Addrs: []string{first.Addr, masters[1].Addr}}

	t.Run("as bare", func(t *testing.T) { sameAsBare(t, options) })

	t.Run("an open node", func(t *testing.T) {
		r := open(t, "", options)
		r.Is(errors.Join(r.rdb.Del(r.Context(), onFirst).Err(), r.rdb.Del(r.Context(), onSecond).Err()), nil)
		node := r.Panel.Breaker(nodeID(first))
		node.Trip()
		for _, add := range waysToAdd {
			r.Is(add(r.Context(), r.rdb, onFirst), panel.ErrOpen)
			r.Is(add(r.Context(), r.rdb, onSecond), nil)
		}
		pipe := r.rdb.Pipeline()
		refused, served := pipe.Incr(r.Context(), onFirst), pipe.Incr(r.Context(), onSecond)
		_, err := pipe.Exec(r.Context())
		r.Is(err, panel.ErrOpen)
		r.Is(refused.Err(), panel.ErrOpen)
		at.Equal(r, served.Val(), int64(len(waysToAdd))+1)
		// The client may also have asked the node for the slots.
		if rejected, want := node.Status().Totals.Rejected, uint64(len(waysToAdd))+1; rejected < want || rejected > want+2 {
			t.Errorf("%d calls were rejected, want %d", rejected, want)
		}
	})

	t.Run("reads avoid an open replica", func(t *testing.T) {
		r := rig{Rig: at.New(t, "b.call-timeout = 1m")}
		r.rdb = panelredis.NewClusterClient(r.Panel, at.ID, &redis.ClusterOptions{Addrs: options.Addrs, ReadOnly: true})
		defer r.rdb.Close()
		r.Is(r.rdb.Get(r.Context(), onFirst).Err(), redis.Nil)
		r.Panel.Breaker(nodeID(replica)).Trip()
		r.Is(r.rdb.Get(r.Context(), onFirst).Err(), redis.Nil)
		at.Equal(r, r.Panel.Breaker(nodeID(replica)).Status().Totals.Rejected, 1)

		r.Panel.Breaker(nodeID(first)).Trip()
		_, isBare := r.rdb.Incr(r.Context(), onFirst).Err().(*panel.OpenError) //nolint:errorlint // Nothing may wrap it.
		at.Equal(r, isBare, true)
	})

	t.Run("routed by latency", func(t *testing.T) { // The client pings each new node from a goroutine.
		options := options
		options.RouteByLatency = true
		r := open(t, "", options)
		r.Is(r.rdb.Get(r.Context(), onFirst).Err(), redis.Nil)
		r.Eventually("the pings", func() bool { return r.Panel.Breaker(nodeID(masters[2])).Status().Totals.Successes > 1 })
	})

	t.Run("a write that was sent is not called refused", func(t *testing.T) {
		options := options
		options.ReadTimeout = 200 * time.Millisecond
		for _, way := range []string{"command", "pipeline"} {
			r := open(t, "max-failures = 1, reset-timeout = 1h", options)
			r.Is(r.rdb.Set(r.Context(), onFirst, 0, 0).Err(), nil)
			thaw := first.Freeze()
			err := waysToAdd[way](r.Context(), r.rdb, onFirst)
			thaw()
			if err == nil || panel.Refused(err) {
				t.Errorf("the %s returned %v", way, err)
			}
			r.Eventually("the write", func() bool { return first.Admin.Get(r.Context(), onFirst).Val() == "1" })
			r.Is(waysToAdd[way](r.Context(), r.rdb, onFirst), panel.ErrOpen)
		}
	})

	t.Run("frozen", func(t *testing.T) { timeoutsRepeatNoWrite(t, first, options, onFirst) })

	t.Run("killed", func(t *testing.T) {
		r := open(t, adaptive, options)
		r.Eventually("the cluster", func() bool { return r.rdb.Set(r.Context(), onFirst, 1, 0).Err() == nil })
		first.Kill()
		r.opensAndCloses(nodeID(first), onFirst, func() {
			r.Is(r.rdb.Set(r.Context(), onSecond, 1, 0).Err(), nil)
			r.Is(replica.Admin.Do(r.Context(), "cluster", "failover", "takeover").Err(), nil)
		})
		at.Equal(r, replica.Admin.Get(r.Context(), onFirst).Val(), "0")
	})
}
