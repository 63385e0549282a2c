package panel

import (
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/clock"
	"github.com/breakerpanel/breakerpanel/internal/gate"
)

// pace lets a few lines through at once, and then doubles the gap between lines.
type pace struct {
	burst                int
	firstGap, longestGap time.Duration
}

var (
	// topicPace is for one circuit or limit that flaps, and panelPace for many that move together.
	topicPace = pace{burst: 4, firstGap: 10 * time.Second, longestGap: 10 * time.Minute}
	panelPace = pace{burst: 20, firstGap: time.Second, longestGap: time.Minute}
)

// written counts the lines since the last long silence. Times are readings of the panel's clock.
type written struct {
	lines int
	last  time.Duration
}

// resume starts the count afresh if there was nothing to write for the longest gap.
func (w *written) resume(p pace, ready time.Duration) {
	if ready-w.last >= p.longestGap {
		w.lines = 0
	}
}

// next is the earliest time for another line.
func (w *written) next(p pace) time.Duration {
	if w.lines < p.burst {
		return 0
	}
	return w.last + min(p.firstGap<<min(w.lines-p.burst, 16), p.longestGap)
}

// topics is what the log remembers of one breaker.
type topics struct{ circuit, limit topic }

// topic is a circuit that opens and closes, or a limit that comes and goes.
type topic struct {
	news
	written written
	// namedInTrouble is set while the last line with its id says that it is open or limited.
	namedInTrouble bool
	// changedAt is the time of the latest change, and longestSpell the longest
	// time between two changes since lines began to be held back.
	changedAt, longestSpell time.Duration
}

// due is when the topic's news should be written: at its pace, or sooner if it has stopped flapping.
func (t *topic) due() time.Duration {
	settled := t.changedAt + max(3*t.longestSpell, time.Second)
	return max(t.changedAt, min(t.written.next(topicPace), settled))
}

// take returns the topic's news, and counts it as written.
func (t *topic) take(now time.Duration) news {
	taken := t.news
	taken.topic = t
	t.changes, t.written = 0, written{t.written.lines + 1, now}
	return taken
}

// eventLog writes transitions to the panel's logger. Actors only note them. The
// lines are written by a timer's goroutine, and there is no timer while none waits.
type eventLog struct {
	panel *Panel

	mu      sync.Mutex // protects the fields below, and each Breaker's topics
	waiting []*topic   // those with news
	ready   []news     // older news of those topics
	written written
	timer   *time.Timer
	timerAt time.Duration
	writing bool
	// drained is made by close, and closed when the last line has been written.
	drained chan struct{}
}

// note is called by b's actor.
func (l *eventLog) note(b *Breaker, change gate.Transition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if b.topics == nil {
		b.topics = new(topics)
	}
	t := &b.topics.circuit
	if change.From == change.To {
		t = &b.topics.limit
	} else if change.From != circuit.Closed && change.To != circuit.Closed { // The outage goes on.
		t.noteError(change.Err)
		return
	}
	now := l.panel.clock.Now()
	switch {
	case t.changes == 0:
		t.written.resume(topicPace, now)
		l.waiting = append(l.waiting, t)
	case t.written.lines < topicPace.burst && l.written.lines+len(l.ready)+len(l.waiting) < panelPace.burst:
		l.ready = append(l.ready, t.take(now)) // It has room for a line, and the writer has not come yet.
	}
	if t.written.lines < topicPace.burst {
		t.longestSpell = 0
	} else {
		t.longestSpell = max(t.longestSpell, now-t.changedAt)
	}
	t.changedAt = now
	t.add(b, change)
	l.setTimer(t.due())
}

// setTimer has write called at the given time or, if the panel's pace forbids that, later.
func (l *eventLog) setTimer(at time.Duration) {
	if at = max(at, l.written.next(panelPace)); l.drained != nil {
		at = 0
	}
	if l.writing || l.timer != nil && (l.timerAt <= at || !l.timer.Stop()) {
		return
	}
	l.timer, l.timerAt = time.AfterFunc(at-l.panel.clock.Now(), l.write), at
}

func (l *eventLog) write() {
	defer l.finishWriting()
	for _, line := range l.takeLines() {
		line.writeTo(l.panel.options.logger)
	}
}

// takeLines returns the lines for the news that is due.
func (l *eventLog) takeLines() []eventLine {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer, l.writing = nil, true
	var due []news
	now := l.panel.clock.Now()
	earliest := now
	l.waiting = slices.DeleteFunc(l.waiting, func(t *topic) bool {
		if t.due() > now && l.drained == nil {
			return false
		}
		earliest = min(earliest, t.due())
		due = append(due, t.take(now))
		return true
	})
	if due == nil && l.ready == nil {
		return nil
	}
	l.written.resume(panelPace, earliest)
	lines := intoLines(l.ready, len(l.ready))
	lines, l.ready = append(lines, intoLines(due, panelPace.burst-l.written.lines-len(lines))...), nil
	l.written = written{l.written.lines + len(lines), now}
	return lines
}

func (l *eventLog) finishWriting() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writing = false
	if len(l.waiting) == 0 {
		if l.waiting = nil; l.drained != nil {
			close(l.drained)
		}
		return
	}
	next := clock.Never
	for _, t := range l.waiting {
		next = min(next, t.due())
	}
	if l.ready != nil {
		next = 0
	}
	l.setTimer(next)
}

// closeWait is how long Close gives the logger. The process may be about to end.
const closeWait = 100 * time.Millisecond

// close writes what has been held back. It is called when the actors have stopped.
func (l *eventLog) close() {
	l.mu.Lock()
	if l.drained != nil || l.waiting == nil && !l.writing {
		l.mu.Unlock()
		return
	}
	l.drained = make(chan struct{})
	l.setTimer(0)
	l.mu.Unlock()
	select {
	case <-l.drained:
	case <-time.After(closeWait):
	}
}
