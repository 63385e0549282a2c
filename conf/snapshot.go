package conf

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/input"
)

// A snapshot is the state of some files, by path.
type snapshot map[string]fileState

type fileState struct {
	content  content
	modified time.Time
}

type content struct {
	// problem is "empty", "missing" or, for a file with something in it, "".
	problem string
	hash    [sha256.Size]byte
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
	text, info, err := input.Read(nil, path, hocon.MaxInput+1)
	switch {
	case err != nil:
		return fileState{content: content{problem: fileMissing}}
	case len(bytes.Trim(text, " \t\r\n\x00\ufeff")) == 0:
		return fileState{content{problem: fileEmpty}, info.ModTime()}
	}
	return fileState{content{hash: sha256.Sum256(text)}, info.ModTime()}
}

func (s snapshot) paths() []string { return slices.Sorted(maps.Keys(s)) }

func (s snapshot) same(other snapshot) bool {
	return maps.EqualFunc(s, other, func(a, b fileState) bool { return a.content == b.content })
}

func (s snapshot) problemAt(path string) error {
	return fmt.Errorf("%s: the file is %s", path, s[path].content.problem)
}

// lostSince returns an error if a file that had content is now empty or missing.
// Loading would succeed, and quietly put the defaults back.
func (s snapshot) lostSince(before snapshot) error {
	for _, path := range s.paths() {
		if old, known := before[path]; known && old.content.problem == "" && s[path].content.problem != "" {
			return s.problemAt(path)
		}
	}
	return nil
}

// lastSave is when a file that has something in it was last written.
func (s snapshot) lastSave() time.Time {
	var last time.Time
	for _, state := range s {
		if state.content.problem == "" && state.modified.After(last) {
			last = state.modified
		}
	}
	return last
}

// justEmptied returns the path of an empty file that was the last to be written, or "".
// When Watch starts it has no earlier snapshot, so this is the only sign that a file was truncated.
func (s snapshot) justEmptied() string {
	lastSave := s.lastSave()
	for _, path := range s.paths() {
		if state := s[path]; state.content.problem == fileEmpty && !state.modified.Before(lastSave) {
			return path
		}
	}
	return ""
}
