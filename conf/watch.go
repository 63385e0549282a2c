package conf

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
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
	_, consulted, _ := load(files)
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

type watcher struct {
	logger *slog.Logger
	apply  func(*Config) error
	files  []string

	// seen is the last poll's view, and inForce the one behind the settings in force.
	seen, inForce snapshot
	quiet         int
	changed       bool
}

func (w *watcher) poll() {
	if now := takeSnapshot(w.seen.paths()); !now.same(w.seen) {
		w.seen, w.quiet, w.changed = now, 0, true
		return
	}
	if w.quiet++; w.quiet != quietPolls {
		return
	}
	c, consulted, err := load(w.files)
	if err != nil {
		// The load may have stopped short of files that still matter.
		consulted = append(consulted, w.inForce.paths()...)
	}
	now := takeSnapshot(consulted)
	for path, state := range now {
		// Only what is known to have been still throughout the load can be trusted.
		if before, known := w.seen[path]; !known || before.content != state.content {
			w.seen, w.quiet = now, 0
			return
		}
	}
	w.seen = now
	if path := now.justEmptied(); !w.changed && path != "" {
		w.logger.Warn("circuit breaker settings not reloaded: a file is empty", "file", path)
		return
	}
	if err = cmp.Or(now.lostSince(w.inForce), err); err == nil {
		err = w.apply(c)
	}
	if err != nil {
		w.logger.Error("circuit breaker settings not reloaded; the old ones stay in force", "error", err)
		return
	}
	w.inForce = now
	if w.changed {
		w.logger.Info("circuit breaker settings reloaded", "files", w.files)
	}
}

// A snapshot is the state of some files, by path.
type snapshot map[string]fileState

type fileState struct {
	content  content
	modified time.Time
}

type content struct {
	// lack is "empty", "missing" or, for a file with something in it, "".
	lack string
	hash [sha256.Size]byte
}

const (
	fileEmpty   = "empty"
	fileMissing = "missing"
)

func takeSnapshot(paths []string) snapshot {
	s := snapshot{}
	for _, path := range paths {
		if _, done := s[path]; !done {
			s[path] = stateOf(path)
		}
	}
	return s
}

func stateOf(path string) fileState {
	missing := fileState{content: content{lack: fileMissing}}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return missing
	}
	file, err := os.Open(path)
	if err != nil {
		return missing
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, hocon.MaxInput+1))
	switch {
	case err != nil:
		return missing
	case len(bytes.Trim(text, " \t\r\n\x00\ufeff")) == 0:
		return fileState{content{lack: fileEmpty}, info.ModTime()}
	}
	return fileState{content{hash: sha256.Sum256(text)}, info.ModTime()}
}

func (s snapshot) paths() []string { return slices.Sorted(maps.Keys(s)) }

func (s snapshot) same(other snapshot) bool {
	return maps.EqualFunc(s, other, func(a, b fileState) bool { return a.content == b.content })
}

// lostSince names a file that had something in it, and is now empty or missing.
// Loading would succeed, and quietly put the defaults back.
func (s snapshot) lostSince(before snapshot) error {
	for _, path := range s.paths() {
		if old, known := before[path]; known && old.content.lack == "" && s[path].content.lack != "" {
			return fmt.Errorf("%s: the file is %s", path, s[path].content.lack)
		}
	}
	return nil
}

// justEmptied names an empty file that was the last to be written. At the start
// there is no telling whether the caller's own Load found it so.
func (s snapshot) justEmptied() string {
	var lastSave time.Time
	for _, state := range s {
		if state.content.lack == "" && state.modified.After(lastSave) {
			lastSave = state.modified
		}
	}
	for _, path := range s.paths() {
		if state := s[path]; state.content.lack == fileEmpty && !state.modified.Before(lastSave) {
			return path
		}
	}
	return ""
}
