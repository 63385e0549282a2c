package panelsql_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

func TestNobodyWaitsLongForAConnectionToASilentDatabase(t *testing.T) {
	// A pooler goes on taking connections when its server is frozen.
	for _, takesConnections := range []bool{false, true} {
		for _, settings := range []string{"", "b.max-failures = 1000"} {
			at.Run(t, settings, func(r *at.Rig) {
				var frozen atomic.Bool
				db := (&fake{modern: true, answer: func(ctx context.Context, step string) error {
					if !frozen.Load() || step == "reset" || step == "connect" && takesConnections {
						return nil
					}
					return at.Sleep(ctx, time.Hour)
				}}).open(r)
				db.SetMaxOpenConns(2)
				fill(r, db, 2)
				frozen.Store(true)
				var callers sync.WaitGroup
				for range 200 {
					callers.Go(func() {
						var err error
						if took := at.Took(func() { err = exec(db, "") }); err == nil || took > 2*time.Second {
							r.Errorf("%v, %q: got %v after %v", takesConnections, settings, err, took)
						}
					})
					r.Pass(30 * time.Millisecond)
				}
				callers.Wait()

				frozen.Store(false)
				r.Pass(time.Minute)
				r.Is(exec(db, ""), nil)
			})
		}
	}
}

func TestOneSlowStatementTurnsNoWaiterAway(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		f := &fake{modern: true}
		f.answer = func(ctx context.Context, step string) error {
			if step == "statement" && f.statements.Load() == 1 {
				return at.Sleep(ctx, time.Hour)
			}
			return at.Sleep(ctx, 100*time.Millisecond)
		}
		db := f.open(r)
		db.SetMaxOpenConns(1)
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() { _ = exec(db, "") })
		}
		callers.Wait()
		r.Totals(panel.Totals{Successes: 49, Timeouts: 1, Ignored: 1})
	})
}
