// Package stream decides when a call that is meant to last for ever is counted.
// To count it as it begins would hide a dependency whose streams all break at
// once. To wait for its end would hide every healthy stream.
package stream

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

const (
	// successAfter is how long a stream must last to be a success however it ends.
	successAfter = 3 * time.Second
	// probeSuccessAfter is shorter, since other calls may be rejected meanwhile.
	probeSuccessAfter = time.Second
)

// Watch counts one stream. It must be stopped before its call ends.
type Watch struct {
	call   *adapter.Call
	lasted atomic.Bool // the stream is a success, but has not been counted

	mu      sync.Mutex // protects the fields below, and is held while the timer counts the call
	timer   *time.Timer
	stopped bool
}

// New takes away a call's timeout, and returns a watch for it.
func New(call *adapter.Call) *Watch {
	call.Lift()
	return &Watch{call: call}
}

// Probe is for a probe whose answer has begun, and may or may not be a stream. It
// keeps its timeout, and is a success if its end does not come soon.
func Probe(call *adapter.Call) *Watch {
	w := &Watch{call: call}
	w.Opened(func() {})
	return w
}

// Opened is for a stream that is open but has had no answer. If it stays quiet, it
// is counted as ignored, and onQuiet is called. A quiet probe is a success, or a
// circuit that only quiet streams use would never close.
func (w *Watch) Opened(onQuiet func()) {
	probe, wait := w.call.IsProbe(), w.quietWait()
	if probe {
		wait = w.probeWait()
	}
	w.after(wait, func() {
		if probe {
			w.call.Report(adapter.Success, nil)
		} else if w.call.IdleTimeout() == 0 { // Otherwise its silence may yet be a timeout.
			w.call.Report(adapter.Ignored, nil)
		}
		onQuiet()
	})
}

// AwaitsReply is Opened for an upload, which is quiet until its one reply. The reply
// gives the verdict however late it comes, unless the upload is a probe whose time
// may run out ahead of its caller's.
func (w *Watch) AwaitsReply(caller context.Context, onQuiet func()) {
	deadline, ok := caller.Deadline()
	if w.call.IsProbe() && (!ok || time.Until(deadline) > w.call.ProbeTimeLeft()) {
		w.Opened(onQuiet)
		return
	}
	w.after(w.quietWait(), onQuiet)
}

func (w *Watch) quietWait() time.Duration { return cmp.Or(w.call.Timeout(), conf.AutoTimeout) }

// Began is for a stream whose answer has begun. If it lasts, it is a success.
func (w *Watch) Began() {
	w.call.StreamBegan()
	probe, wait := w.call.IsProbe(), successAfter
	if probe {
		wait = w.probeWait()
	}
	w.after(wait, func() {
		if probe || w.call.IdleTimeout() == 0 {
			w.call.Report(adapter.Success, nil)
		} else {
			w.lasted.Store(true) // It may have stalled, so the next data decides.
		}
	})
}

func (w *Watch) probeWait() time.Duration { return min(probeSuccessAfter, w.call.ProbeTimeLeft()/2) }

// Alive says that the stream has carried data.
func (w *Watch) Alive() {
	if w != nil && w.lasted.Load() && w.lasted.Swap(false) {
		w.call.Report(adapter.Success, nil)
	}
}

// Stop leaves the verdict to the caller, unless the stream has lasted. Like
// Alive, it does nothing on a nil watch.
func (w *Watch) Stop() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped = true; w.timer != nil {
		w.timer.Stop()
	}
	w.Alive()
}

// after replaces the timer.
func (w *Watch) after(wait time.Duration, count func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
	}
	if w.stopped {
		return
	}
	w.timer = time.AfterFunc(wait, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.stopped {
			count()
		}
	})
}
