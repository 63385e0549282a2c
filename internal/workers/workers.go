// Package workers lends goroutines to callers. A goroutine that is used again
// has already grown its stack, which is most of the cost of a new one.
package workers

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/tray"
)

// idleLife is the longest that an unused worker lives.
const idleLife = 50 * time.Millisecond

// Job is work for another goroutine.
type Job interface {
	// Run must not panic, but may end its goroutine.
	Run()
	// Abandoned is called after Run if the caller did not wait for it.
	Abandoned()
}

// Pool has no limit: it never makes a caller wait.
type Pool struct{ idle *tray.Tray[worker] }

// New returns an empty pool.
func New() *Pool { return &Pool{idle: tray.New(idleLife, (*worker).wake)} }

// Close dismisses the idle workers, and the others as they finish.
func (p *Pool) Close() { p.idle.Close() }

// Loan is one job's hold on a worker. The worker and Abandon race to end it.
type Loan struct {
	worker *worker
	fate   atomic.Uint32
}

const (
	unsent = iota
	running
	finished
	finishedLast // and the worker's goroutine with it
	abandoned
)

// Do runs the job and waits, and reports whether it finished before Abandon.
func (p *Pool) Do(loan *Loan, job Job) bool {
	w := p.idle.Take()
	if w == nil {
		w = new(worker)
		w.callerWaits.L, w.workerWaits.L = (*handOver)(w), (*handBack)(w)
	}
	loan.worker, w.loan, w.job = w, loan, job
	w.callerWaits.Wait()
	fate := loan.fate.Load()
	if fate == finished {
		p.idle.Put(w)
	}
	return fate != abandoned
}

// Abandon lets Do return, unless the job has finished. The job runs either way.
func (l *Loan) Abandon() {
	if !l.fate.CompareAndSwap(unsent, abandoned) && l.fate.CompareAndSwap(running, abandoned) {
		l.worker.callerWaits.Signal()
	}
}

// A worker and its caller take turns. Cond.Wait joins the list of waiters and
// only then unlocks, so an Unlock that wakes the other side hands over the turn
// with no wake-up lost and no lock taken. Two channels cost a sixth more.
type worker struct {
	callerWaits, workerWaits sync.Cond
	loan                     *Loan
	job                      Job
	started                  bool
	// turns shows the hand-over to the race detector, which looks for a lock.
	turns atomic.Uint32
}

// handOver is the lock of callerWaits.
type handOver worker

func (*handOver) Lock() {}

func (h *handOver) Unlock() {
	w := (*worker)(h)
	if !w.loan.fate.CompareAndSwap(unsent, running) {
		w.callerWaits.Signal() // It was abandoned already.
	}
	if w.started {
		w.wake()
	} else {
		w.started = true
		go w.work()
	}
}

// handBack is the lock of workerWaits.
type handBack worker

func (*handBack) Lock() {}

func (h *handBack) Unlock() {
	if w := (*worker)(h); !w.finish(finished) {
		w.workerWaits.Signal() // With no job, which ends it.
	}
}

func (w *worker) work() {
	defer func() {
		if w.job != nil { // It called runtime.Goexit.
			w.finish(finishedLast)
		}
	}()
	for w.job != nil {
		w.job.Run()
		w.workerWaits.Wait()
		w.turns.Load()
	}
}

// finish wakes the caller, and reports whether that was still waiting.
func (w *worker) finish(fate uint32) bool {
	loan, job := w.loan, w.job
	w.loan, w.job = nil, nil
	if !loan.fate.CompareAndSwap(running, fate) {
		job.Abandoned()
		return false
	}
	w.callerWaits.Signal()
	return true
}

// wake gives an idle worker its turn. If it finds no job, it ends.
func (w *worker) wake() {
	w.turns.Add(1)
	w.workerWaits.Signal()
}
