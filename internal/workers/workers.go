// Package workers runs jobs on goroutines that are used again. Such a goroutine
// has already grown its stack, which is most of the cost of a new one.
package workers

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/shortlist"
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
type Pool struct{ idle *shortlist.List[Worker] }

// New returns an empty pool.
func New() *Pool {
	return &Pool{idle: shortlist.New(idleLife, func(w *Worker) {
		w.task.Store(nil)
		w.workerWaits.Signal()
	})}
}

// Close dismisses the idle workers, and the others as they finish.
func (p *Pool) Close() { p.idle.Close() }

// Worker is a goroutine that runs one job at a time.
//
// It and its caller wake each other with two condition variables, since two channels
// make a call a tenth slower. Cond.Wait registers its goroutine as a waiter and only
// then calls Unlock. Each side wakes the other in that Unlock, so the reply cannot
// come before anyone waits for it, and no real lock is needed.
type Worker struct {
	// Spare lets a caller leave its job for the next caller to fill in again.
	Spare Job

	task                     atomic.Pointer[Task] // nil tells it to end
	callerWaits, workerWaits sync.Cond
	alive                    bool // its goroutine has started and not ended
}

// onUnlock is a sync.Locker that locks nothing.
type onUnlock func()

func (onUnlock) Lock()     {}
func (f onUnlock) Unlock() { f() }

// Get returns an idle worker, or a new one.
func (p *Pool) Get() *Worker {
	w := p.idle.Take()
	if w == nil {
		w = new(Worker)
		w.callerWaits.L, w.workerWaits.L = onUnlock(w.start), onUnlock(w.finish)
	}
	return w
}

// Put takes back a worker whose Do returned true.
func (p *Pool) Put(w *Worker) {
	if w.alive {
		p.idle.Put(w)
	}
}

// Task is one run of a job. The worker and Abandon race to change its state, and the
// first wakes the caller. It must not be used again while an Abandon may still come.
type Task struct {
	job    Job
	worker *Worker
	state  atomic.Uint32
}

const (
	waiting = iota
	running
	finished
	abandoned
)

// Do runs the job and waits, and reports whether it finished before Abandon.
func (w *Worker) Do(t *Task, job Job) bool {
	t.job, t.worker = job, w
	w.task.Store(t) // Even if it is unchanged, this store is what shows the caller's writes to the worker.
	w.callerWaits.Wait()
	return t.state.Load() == finished
}

// Abandon lets Do return, unless the job has finished. The job runs either way.
func (t *Task) Abandon() {
	if !t.state.CompareAndSwap(waiting, abandoned) && t.state.CompareAndSwap(running, abandoned) {
		t.worker.callerWaits.Signal()
	}
}

func (w *Worker) start() {
	if !w.task.Load().state.CompareAndSwap(waiting, running) {
		w.callerWaits.Signal() // It was abandoned already.
	}
	if w.alive {
		w.workerWaits.Signal()
	} else {
		w.alive = true
		go w.work()
	}
}

func (w *Worker) work() {
	t := w.task.Load()
	defer func() {
		if t != nil { // The job called runtime.Goexit.
			w.alive = false
			w.finish()
		}
	}()
	for ; t != nil; t = w.task.Load() {
		t.job.Run()
		w.workerWaits.Wait()
	}
}

func (w *Worker) finish() {
	t := w.task.Load()
	if t.state.CompareAndSwap(running, finished) {
		w.callerWaits.Signal()
		return
	}
	t.job.Abandoned()
	w.task.Store(nil) // Nobody is left to put the worker back, so it ends.
	w.workerWaits.Signal()
}
