// Package workers runs jobs on goroutines that are used again. Such a goroutine
// has already grown its stack, which is most of the cost of a new one.
package workers

import (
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
	return &Pool{idle: shortlist.New(idleLife, func(w *Worker) { close(w.tasks) })}
}

// Close dismisses the idle workers, and the others as they finish.
func (p *Pool) Close() { p.idle.Close() }

// Worker is a goroutine that runs one job at a time.
type Worker struct {
	// Spare lets a caller leave its job for the next caller to fill in again.
	Spare Job

	job      Job
	tasks    chan *Task
	finished chan bool
	exited   bool // the job called runtime.Goexit
}

// Get returns an idle worker, or a new one.
func (p *Pool) Get() *Worker {
	w := p.idle.Take()
	if w == nil {
		w = &Worker{tasks: make(chan *Task, 1), finished: make(chan bool, 1)}
		go w.work()
	}
	return w
}

// Put takes back a worker whose Do returned true.
func (p *Pool) Put(w *Worker) {
	if !w.exited {
		p.idle.Put(w)
	}
}

// Task is one run of a job. The worker and Abandon race to answer the caller,
// and the first to clear the pointer does. It must not be used again while an
// Abandon may still come, or that could answer the worker's next caller.
type Task struct{ unanswered atomic.Pointer[Worker] }

// Assign ties a task to the worker. It comes before Do and Abandon.
func (w *Worker) Assign(t *Task) { t.unanswered.Store(w) }

// Do runs the job and waits, and reports whether it finished before Abandon.
func (w *Worker) Do(t *Task, job Job) bool {
	w.job = job
	w.tasks <- t
	return <-w.finished
}

// Abandon lets Do return, unless the job has finished. The job runs either way.
func (t *Task) Abandon() { t.answer(false) }

func (t *Task) answer(finished bool) bool {
	w := t.unanswered.Swap(nil)
	if w != nil {
		w.finished <- finished
	}
	return w != nil
}

func (w *Worker) work() {
	var (
		task *Task
		job  Job
	)
	defer func() {
		if task != nil {
			w.exited = true
			finish(task, job)
		}
	}()
	for task = range w.tasks {
		job = w.job
		job.Run()
		awaited := finish(task, job)
		if task = nil; !awaited {
			return // Nobody is left to put the worker back.
		}
	}
}

func finish(t *Task, job Job) (awaited bool) {
	if awaited = t.answer(true); !awaited {
		job.Abandoned()
	}
	return awaited
}
