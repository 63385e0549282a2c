package call

import (
	"context"
	"runtime/pprof"

	"github.com/breakerpanel/breakerpanel/internal/deadline"
	"github.com/breakerpanel/breakerpanel/internal/workers"
)

// RunOnWorker runs f on another goroutine, and returns when f does or ctx ends. f must not panic.
func (e *Env) RunOnWorker(ctx context.Context, f func()) {
	j, worker := &plainJob{caller: ctx, f: f}, e.Workers.Get()
	j.watch.Begin(ctx, e.Watch, j, deadline.Options{})
	if worker.Do(&j.task, j) {
		e.Workers.Put(worker)
	}
	j.watch.End()
}

// plainJob is work on a worker that is no call, so nothing is counted.
type plainJob struct {
	caller context.Context
	f      func()
	task   workers.Task
	// watch follows the caller's context, and costs little unless the work lasts.
	watch deadline.Context
}

func (j *plainJob) Run() {
	pprof.SetGoroutineLabels(j.caller)
	j.f()
}

func (*plainJob) Abandoned() {}

// Alarm implements deadline.Owner.
func (j *plainJob) Alarm() { j.task.Abandon() }
