package clock

import (
	"sync"
	"time"
)

const (
	// beat is the period of the timer whose lateness shows a pause.
	beat = 50 * time.Millisecond
	// shortestPause is the least lateness that a busy machine does not explain.
	shortestPause = 100 * time.Millisecond
	// watchFor is how long the timer runs after the panel was last in use.
	watchFor = 15 * time.Second
)

// pauseDetector notices when the whole process has stood still, as after
// SIGSTOP, a breakpoint or the migration of a virtual machine.
type pauseDetector struct {
	mu       sync.Mutex // protects all fields
	timer    *time.Timer
	due      time.Duration // of the next beat, or 0 while the timer is stopped
	until    time.Duration // when to stop it
	from, to time.Duration // the latest pause
}

// WatchForPauses starts or prolongs the watch that Paused relies on.
func (c *Clock) WatchForPauses(now time.Duration) {
	p := &c.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.until = now + watchFor; p.due == 0 {
		p.due, p.timer = now+beat, time.AfterFunc(beat, c.beat)
	}
}

// Close stops the watch for pauses.
func (c *Clock) Close() {
	p := &c.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.until, p.due = 0, 0; p.timer != nil {
		p.timer.Stop()
	}
}

func (c *Clock) beat() {
	p := &c.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	now := c.Now()
	if p.notice(now) {
		p.until = now + watchFor
	}
	if p.due = 0; now < p.until {
		p.due = now + beat
		p.timer.Reset(beat)
	}
}

func (p *pauseDetector) notice(now time.Duration) (paused bool) {
	if paused = p.due != 0 && now-p.due >= shortestPause; paused {
		p.from, p.to = p.due-beat, now
	}
	return paused
}

// Paused reports whether the process stood still for over a third of the time
// from start to end, which must be a reading from just now.
func (c *Clock) Paused(start, end time.Duration) bool {
	if end-start < shortestPause {
		return false
	}
	p := &c.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notice(end) // After a pause, the timers of calls can fire before this one does.
	return 3*(min(p.to, end)-max(p.from, start)) > end-start
}
