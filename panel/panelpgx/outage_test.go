package panelpgx_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

func TestInAnOutage(t *testing.T) {
	t.Parallel()
	inTurn(t, map[string]func(opener){
		"stale pool": aStalePoolOpensNothing,
		"stopped": func(open opener) {
			throughAnOutage(open, func(r rig) func() { r.server.Stop(); return r.server.Start })
		},
		"frozen":               func(open opener) { throughAnOutage(open, func(r rig) func() { return r.server.Freeze() }) },
		"frozen while reading": aFrozenServerEndsTheWaitForRows,
		"frozen at the end":    aFrozenServerEndsCommitAndRollback,
	})
}

func aStalePoolOpensNothing(open opener) {
	r := open("", 10)
	var releases []func()
	for range 10 {
		conn, err := r.db.Acquire(r.Context())
		r.Is(err, nil)
		releases = append(releases, conn.Release)
	}
	for _, release := range releases {
		release()
	}
	r.server.Stop()
	r.server.Start()
	for range 10 {
		_ = r.exec(r.db, "select 1")
	}
	r.must(r.db, "select 1")
	at.Equal(r, r.totals().Failures, 0)
}

// throughAnOutage has many more callers than connections. None may wait long, the
// circuit must open, and it must close again afterwards.
func throughAnOutage(open opener, begin func(rig) (end func())) {
	r := open("preset = adaptive, max-failures = auto, reset-timeout = auto, call-timeout = 300ms", 2)
	r.must(r.db, "select 1")
	end := sync.OnceFunc(begin(r))
	defer end()
	var callers sync.WaitGroup
	for range 4 {
		for name, run := range waysToRun {
			callers.Go(func() {
				var err error
				if took := at.Took(func() { err = run(r.Context(), r.db, "select 1") }); err == nil || took > 2*time.Second {
					r.Errorf("%s returned %v after %v", name, err, took)
				}
			})
		}
	}
	callers.Wait()
	r.Eventually("a rejection", func() bool { return errors.Is(r.exec(r.db, "select 1"), panel.ErrOpen) })
	end()
	r.Eventually("it to close", func() bool { return r.exec(r.db, "select 1") == nil && r.Breaker().State() == panel.Closed })
}

func aFrozenServerEndsTheWaitForRows(open opener) {
	r := open("call-timeout = auto, idle-timeout = 200ms", 1)
	rows, err := r.db.Query(r.Context(), "select generate_series(1, 100000000)")
	r.Is(err, nil)
	defer r.server.Freeze()()
	r.Is(collect(rows, nil), panel.ErrTimeout)
	r.Totals(panel.Totals{Timeouts: 1})
}

func aFrozenServerEndsCommitAndRollback(open opener) {
	r := open("call-timeout = 500ms", 2)
	first, second := r.begin(), r.begin()
	r.must(first, "insert into items values (2)")
	r.must(second, "update items set n = 1")
	thaw := r.server.Freeze()
	defer thaw()
	committed := make(chan error)
	go func() { committed <- first.Commit(r.Context()) }()
	r.Is(second.Rollback(r.Context()), panel.ErrTimeout)
	r.Is(<-committed, panel.ErrTimeout)
	thaw()
	at.Equal(r, r.number(r.db, "select n from items where id = 1 for update"), 0)
}
