package panelpgx

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/breakerpanel/breakerpanel/internal/shortlist"
)

// Under call-timeout = auto, a call with no deadline ends when it makes no progress.
// A wait for a connection is progress for as long as the database serves the callers
// ahead. Nothing is done about that until a wait has lasted.

// A step that waits joins the queue within joinsAfter, and then looks for progress.
const joinsAfter, checkEvery = 100 * time.Millisecond, 500 * time.Millisecond

// queue is what a pool knows of the steps that wait for its connections.
type queue struct {
	newcomers *shortlist.List[step]
	length    atomic.Int64 // without the newcomers
	answers   atomic.Int64 // counted only while length is not 0
}

func (q *queue) noteAnswer() {
	if q.length.Load() != 0 {
		q.answers.Add(1)
	}
}

// wait is one step's wait for a connection.
type wait struct {
	mu    sync.Mutex  // protects the fields below
	timer *time.Timer // nil until the step has joined the queue
	over  bool
}

func (s *step) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	if s.call.NeedsProgress() {
		defer s.leaveQueue(s.pool.queue.newcomers.Put(s))
	}
	return s.pool.next.Acquire(ctx)
}

// joinQueue is called, on another goroutine, for a wait that lasts.
func (s *step) joinQueue() {
	w, q := &s.wait, &s.pool.queue
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over {
		return
	}
	q.length.Add(1)
	// The pool serves its callers in order. Once it has handed out more connections than
	// turn, the step is waiting for a ping or a new connection, and answers to others
	// are no longer its progress.
	var turn int64
	answers := q.answers.Load()
	w.timer = time.AfterFunc(checkEvery, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.over {
			return
		}
		handedOut := s.pool.next.Stat().AcquireCount()
		if turn == 0 { // By now all who are ahead have joined.
			turn = handedOut + q.length.Load()
		}
		if now := q.answers.Load(); now != answers && handedOut <= turn {
			answers = now
			s.call.Progress()
		}
		w.timer.Reset(checkEvery)
	})
}

func (s *step) leaveQueue(index shortlist.Index) {
	w, q := &s.wait, &s.pool.queue
	q.newcomers.Remove(index, s)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over = true; w.timer != nil {
		w.timer.Stop()
		q.length.Add(-1)
		s.call.Progress() // The statement's own time begins now.
	}
}
