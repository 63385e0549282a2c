package workers_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/internal/workers"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type job struct {
	run       func()
	abandoned *atomic.Int64
}

func (j job) Run()       { j.run() }
func (j job) Abandoned() { j.abandoned.Add(1) }

// do runs a job as a call does. before gets the task ahead of the job's start.
func do(p *workers.Pool, j job, before func(*workers.Task)) (w *workers.Worker, finished bool) {
	w, task := p.Get(), new(workers.Task)
	before(task)
	if finished = w.Do(task, j); finished {
		p.Put(w)
	}
	return w, finished
}

func TestAWorkerIsUsedAgainUntilItIdles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, used := workers.New(), map[*workers.Worker]bool{}
		var earlier *workers.Task
		for range 100 {
			w, finished := do(p, job{run: func() {}}, func(task *workers.Task) {
				if earlier != nil {
					earlier.Abandon() // It is too late, and must not touch this job.
				}
				earlier = task
			})
			if used[w] = true; !finished {
				t.Fatal("a job was abandoned by another's task")
			}
		}
		if len(used) > 3 { // The goroutine's stack may move, and with it its row of idle workers.
			t.Errorf("%d workers ran jobs in turn", len(used))
		}
		time.Sleep(time.Second) // The bubble fails if a worker outlives it.
	})
}

func TestAJobMayEndItsGoroutine(t *testing.T) {
	p := workers.New()
	defer p.Close()
	for _, run := range []func(){runtime.Goexit, func() {}} {
		if _, finished := do(p, job{run: run}, func(*workers.Task) {}); !finished {
			t.Error("the caller was not answered")
		}
	}
}

func TestEveryJobRunsAndIsEitherAwaitedOrAbandoned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			ran, awaited, abandoned atomic.Int64
			callers                 sync.WaitGroup
		)
		p := workers.New()
		defer p.Close()
		for range 8 {
			callers.Go(func() {
				for range 1000 {
					if _, finished := do(p, job{func() { ran.Add(1) }, &abandoned}, func(task *workers.Task) { go task.Abandon() }); finished {
						awaited.Add(1)
					}
				}
			})
		}
		callers.Wait()
		synctest.Wait()
		if ran.Load() != 8000 || awaited.Load()+abandoned.Load() != 8000 {
			t.Errorf("%d ran, %d were awaited and %d abandoned", ran.Load(), awaited.Load(), abandoned.Load())
		}
	})
}
