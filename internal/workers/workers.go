// Package workers lends goroutines to callers. A goroutine that is used again
// has already grown its stack, which is most of the cost of a new one.
package workers

import (
	"time"

	"github.com/breakerpanel/breakerpanel/internal/tray"
)

// idleLife is the longest that an unused worker lives.
const idleLife = 50 * time.Millisecond

// Job is work for a Worker.
type Job interface{ Run() }

// Pool has no limit: it never makes a caller wait.
type Pool struct{ idle *tray.Tray[Worker] }

// New returns an empty pool.
func New() *Pool { return &Pool{idle: tray.New(idleLife, (*Worker).Dismiss)} }

// Get lends a worker, which must be given back with Put or dismissed.
func (p *Pool) Get() *Worker {
	if w := p.idle.Take(); w != nil {
		return w
	}
	w := &Worker{jobs: make(chan Job, 1), wake: make(chan struct{}, 1)}
	go func() {
		for job := range w.jobs {
			job.Run()
		}
	}()
	return w
}

// Put gives back a worker whose job has ended.
func (p *Pool) Put(w *Worker) { p.idle.Put(w) }

// Close dismisses the idle workers, and the others as they come back.
func (p *Pool) Close() { p.idle.Close() }

// Worker is one goroutine, lent to one caller.
type Worker struct {
	jobs chan Job
	wake chan struct{}
}

// Do starts the job and blocks until Wake is called, which must happen once.
// It waits on one channel because a select would cost a third more.
func (w *Worker) Do(job Job) {
	w.jobs <- job
	<-w.wake
}

// Wake lets Do return.
func (w *Worker) Wake() { w.wake <- struct{}{} }

// Dismiss ends the goroutine once its job has ended.
func (w *Worker) Dismiss() { close(w.jobs) }
