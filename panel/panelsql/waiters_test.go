package panelsql_test

import (
	"context"
	"database/sql/driver"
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

// The adaptive preset, in place of the rig's fixed thresholds.
const adaptive = "b { preset = adaptive, max-failures = auto, reset-timeout = auto, call-timeout = auto }"

func TestASilentDatabaseOpensTheCircuitBehindAFullPool(t *testing.T) {
	for name, c := range map[string]struct {
		context  func(*at.Rig) context.Context
		opensIn  time.Duration
		resetsOK bool // The driver resets a session without asking the server.
		isIdle   bool // The pool has closed its connections.
	}{
		"no deadline":           {context: func(r *at.Rig) context.Context { return r.Context() }, opensIn: 13 * time.Second, resetsOK: true},
		"deadlines":             {context: withinASecond, opensIn: 4 * time.Second, resetsOK: true},
		"deadlines, in resets":  {context: withinASecond, opensIn: 4 * time.Second},
		"deadlines, empty pool": {context: withinASecond, opensIn: 4 * time.Second, isIdle: true},
		"cancels":               {context: func(r *at.Rig) context.Context { return r.CancelledAfter(time.Second) }, opensIn: 4 * time.Second, resetsOK: true},
	} {
		t.Run(name, func(t *testing.T) {
			at.Run(t, adaptive, func(r *at.Rig) {
				var frozen atomic.Bool
				f := &fake{modern: true}
				f.answer = func(ctx context.Context, step string) error {
					if step == "reset" && c.resetsOK {
						return nil
					}
					for frozen.Load() {
						if err := at.Sleep(ctx, 10*time.Millisecond); err != nil {
							if f.hungUp.Store(true); step == "reset" {
								return driver.ErrBadConn
							}
							return err
						}
					}
					return at.Sleep(ctx, time.Millisecond)
				}
				db := f.open(r)
				db.SetMaxOpenConns(4)
				if fill(r, db, 4); c.isIdle {
					db.SetMaxIdleConns(0)
				}
				var callers sync.WaitGroup
				defer callers.Wait()
				sendFor := func(d time.Duration) {
					for end := time.Now().Add(d); time.Now().Before(end); r.Pass(30 * time.Millisecond) {
						callers.Go(func() { _, _ = db.ExecContext(c.context(r), "select 1") })
					}
				}
				frozen.Store(true)
				defer frozen.Store(false)
				sendFor(c.opensIn)
				r.State(panel.Open)

				frozen.Store(false)
				f.hungUp.Store(false)
				sendFor(300 * time.Millisecond)
				r.State(panel.Closed)
			})
		})
	}
}

func withinASecond(r *at.Rig) context.Context { return r.Within(time.Second) }

func TestCallersWhoGiveUpTurnNoWaiterAwayFromAHealthyDatabase(t *testing.T) {
	for _, connectTime := range []time.Duration{time.Millisecond, 4 * time.Second} {
		at.Run(t, adaptive, func(r *at.Rig) {
			f := &fake{modern: true}
			f.answer = func(ctx context.Context, step string) error {
				switch step {
				case "connect":
					return at.Sleep(ctx, connectTime)
				case "statement":
					return at.Sleep(ctx, 100*time.Millisecond)
				}
				return nil
			}
			f.hungUp.Store(true) // Each caller needs a new connection.
			db := f.open(r)
			db.SetMaxOpenConns(1)
			for range 3 {
				var callers sync.WaitGroup
				callers.Go(func() { _, _ = db.ExecContext(r.Within(50*time.Millisecond), "select 1") })
				r.Pass(time.Millisecond)
				for range 5 {
					callers.Go(func() {
						if err := exec(db, ""); err != nil {
							r.Errorf("connecting takes %v: %v", connectTime, err)
						}
					})
				}
				callers.Wait()
			}
		})
	}
}

func TestASlowConnectIsNotCutShortWhileStatementsAreAnswered(t *testing.T) {
	at.Run(t, adaptive, func(r *at.Rig) {
		f := &fake{modern: true}
		f.answer = func(ctx context.Context, step string) error {
			switch {
			case step == "connect" && f.opened.Load() >= 2:
				return at.Sleep(ctx, 6*time.Second)
			case step == "statement":
				return at.Sleep(ctx, 100*time.Millisecond)
			}
			return nil
		}
		db := f.open(r)
		db.SetMaxOpenConns(2)
		busy, err := db.Conn(r.Context())
		r.Is(err, nil)
		defer busy.Close()
		lost, err := db.Conn(r.Context())
		r.Is(err, nil)
		waiter := make(chan error, 1)
		go func() { waiter <- exec(db, "") }()
		r.Pass(time.Millisecond)
		for i := 0; len(waiter) == 0; i++ {
			_, _ = busy.ExecContext(r.Context(), "select 1")
			_, _ = busy.ExecContext(r.Within(50*time.Millisecond), "select 1")
			if i == 0 {
				_ = lost.Raw(func(any) error { return driver.ErrBadConn })
			}
		}
		r.Is(<-waiter, nil)
	})
}

func TestACancelLeavesAWaitersConnectItsTime(t *testing.T) {
	for settings, connectTime := range map[string]time.Duration{
		"b.call-timeout = 1s":  900 * time.Millisecond,
		"b.call-timeout = off": time.Minute,
		"b.enabled = off":      time.Minute,
	} {
		at.Run(t, settings, func(r *at.Rig) {
			f := &fake{modern: true}
			f.answer = func(ctx context.Context, step string) error {
				if step == "connect" && f.opened.Load() > 0 {
					return at.Sleep(ctx, connectTime)
				} else if step == "statement" {
					return at.Sleep(ctx, 100*time.Millisecond)
				}
				return nil
			}
			f.hungUp.Store(true)
			db := f.open(r)
			db.SetMaxOpenConns(1)
			go func() { _, _ = db.ExecContext(r.CancelledAfter(50*time.Millisecond), "select 1") }()
			r.Pass(time.Millisecond)
			r.Is(exec(db, ""), nil)
		})
	}
}
