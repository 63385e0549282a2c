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
type Pool struct{ idle *tray.Tray[Worker] }

// New returns an empty pool.
func New() *Pool { return &Pool{idle: tray.New(idleLife, (*Worker).wake)} }

// Close dismisses the idle workers, and the others as they finish.
func (p *Pool) Close() { p.idle.Close() }

// Loan is one job's hold on a worker. The worker and Abandon race to end it.
type Loan struct {
	worker *Worker
	fate   atomic.Uint32
}

const (
	unsent = iota
	running
	finished
	abandoned
)

// Get lends a worker.
func (p *Pool) Get() *Worker {
	w := p.idle.Take()
	if w == nil {
		w = new(Worker)
		w.callerWaits.L, w.workerWaits.L = (*handOver)(w), (*handBack)(w)
	}
	return w
}

// Put takes back a worker whose Do returned true.
func (p *Pool) Put(w *Worker) {
	if w.started {
		p.idle.Put(w)
	}
}

// Do runs the job and waits, and reports whether it finished before Abandon.
func (w *Worker) Do(loan *Loan, job Job) bool {
	loan.worker, w.loan, w.job = w, loan, job
	w.callerWaits.Wait()
	return loan.fate.Load() == finished
}

// Abandon lets Do return, unless the job has finished. The job runs either way.
func (l *Loan) Abandon() {
	if !l.fate.CompareAndSwap(unsent, abandoned) && l.fate.CompareAndSwap(running, abandoned) {
		l.worker.callerWaits.Signal()
	}
}

// Worker is a goroutine that takes turns with its caller.
//
// Cond.Wait joins the list of waiters and
// only then unlocks, so an Unlock that wakes the other side hands over the turn
// with no wake-up lost and no lock taken. Two channels cost a sixth more.
type Worker struct {
	// Spare is for what one of its callers leaves to the next.
	Spare any

	callerWaits, workerWaits sync.Cond
	loan                     *Loan
	job                      Job
	started                  bool
	// turns shows the hand-over to the race detector, which looks for a lock.
	turns atomic.Uint32
}

// handOver is the lock of callerWaits.
type handOver Worker

func (*handOver) Lock() {}

func (h *handOver) Unlock() {
	w := (*Worker)(h)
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
type handBack Worker

func (*handBack) Lock() {}

func (h *handBack) Unlock() {
	if w := (*Worker)(h); !w.finish() {
		w.workerWaits.Signal() // With no job, which ends it.
	}
}

func (w *Worker) work() {
	defer func() {
		if w.job != nil { // It called runtime.Goexit.
			w.started = false
			w.finish()
		}
	}()
	for w.job != nil {
		w.job.Run()
		w.workerWaits.Wait()
		w.turns.Load()
	}
}

// finish wakes the caller, and reports whether that was still waiting.
func (w *Worker) finish() bool {
	loan, job := w.loan, w.job
	w.loan, w.job = nil, nil
	if !loan.fate.CompareAndSwap(running, finished) {
		job.Abandoned()
		return false
	}
	w.callerWaits.Signal()
	return true
}

// wake gives an idle worker its turn. If it finds no job, it ends.
func (w *Worker) wake() {
	w.turns.Add(1)
	w.workerWaits.Signal()
}
