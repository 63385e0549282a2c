package conf

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Contents are polled because change notices miss a file that is deleted and
	// made again, a swapped symlink and most network file systems.
	pollInterval = 250 * time.Millisecond
	// quietPolls is how many polls in a row must find no change before the files
	// are loaded, so that half of a save is not taken for the whole.
	quietPolls = 3
)

// Watch loads the files and passes the result to apply whenever they, or files
// that they include, have changed and then stayed the same for most of a second.
// It returns when ctx ends:
//
//	go conf.Watch(ctx, logger, p.Reload, files...)
//
// It also does so once at the start, in case of a save since the caller's own
// [Load]. A file that is wrong, or has become empty or missing, changes nothing
// and is logged, as is an error from apply. A nil logger means slog.Default().
func Watch(ctx context.Context, logger *slog.Logger, apply func(*Config) error, files ...string) {
	if len(files) == 0 {
		<-ctx.Done()
		return
	}
	w := watcher{logger: cmp.Or(logger, slog.Default()), apply: apply, files: files}
	watches.Store(watchKey(files), &w.refusal)
	defer watches.CompareAndDelete(watchKey(files), &w.refusal)
	_, consulted, _ := load(nil, files)
	w.seen = takeSnapshot(consulted)
	w.inForce = w.seen

	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			w.poll()
		}
	}
}

// watches has the refusal of each running Watch, by watchKey. A Config from Load has no
// link to a Watch, so Refused looks here until the first reload succeeds.
var watches sync.Map

func watchKey(files []string) string { return strings.Join(files, "\x00") }

type watcher struct {
	logger *slog.Logger
	apply  func(*Config) error
	files  []string

	// seen is the files at the last poll, and inForce the files at the last successful reload.
	seen, inForce snapshot
	// quiet counts the polls since the last change.
	quiet int
	// changed is set once any file has changed since Watch started.
	changed bool

	refusal atomic.Pointer[Refusal] // of the latest save
}

// Refusal says when and why new settings were not put in force.
type Refusal struct {
	Time time.Time
	Err  error
}

// Refused returns the refusal of the latest save of c's files, if [Watch]
// watches them and that save was refused. Otherwise it returns nil.
func (c *Config) Refused() *Refusal {
	if c.watch != nil {
		return c.watch.Load()
	}
	watch, _ := watches.Load(c.origin)
	if refusal, ok := watch.(*atomic.Pointer[Refusal]); ok {
		return refusal.Load()
	}
	return nil
}

func (w *watcher) poll() {
	if now := takeSnapshot(w.seen.paths()); !now.same(w.seen) {
		w.seen, w.quiet, w.changed = now, 0, true
		return
	}
	if w.quiet++; w.quiet != quietPolls {
		return
	}
	c, consulted, err := load(nil, w.files)
	if err != nil {
		// A failed load may not have reached all the includes, which must still be watched.
		consulted = append(consulted, w.inForce.paths()...)
	}
	now := takeSnapshot(consulted)
	for path, state := range now {
		// A file that changed during the load may have been read half written, so start again.
		if before, known := w.seen[path]; known && before.content != state.content {
			w.seen, w.quiet, w.changed = now, 0, true
			return
		}
	}
	if slices.ContainsFunc(consulted, func(path string) bool { _, known := w.seen[path]; return !known }) {
		// A new include gets a shorter wait, so that the save still acts within 2s.
		w.seen, w.quiet = now, 1
		return
	}
	w.seen = now
	if path := now.justEmptied(); err == nil && path != "" && (!w.changed || now.lastSave().IsZero()) {
		err = now.problemAt(path)
	}
	if err = cmp.Or(err, now.lostSince(w.inForce)); err == nil {
		c.watch = &w.refusal
		err = w.apply(c)
	}
	if err != nil {
		w.refusal.Store(&Refusal{time.Now(), err})
		w.logger.Error("circuit breaker settings not reloaded; the old ones stay in force", "error", err)
		return
	}
	w.inForce = now
	w.refusal.Store(nil)
	if w.changed {
		w.logger.Info("circuit breaker settings reloaded", "files", w.files)
	}
}
