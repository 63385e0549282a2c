package panel

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/gate"
)

// Event is a transition of a circuit or, if From and To are the same, the coming
// or going of an adaptive limit.
type Event struct {
	ID       string
	From, To State
	Time     time.Time
	Cause    Cause
	// Err is the error of the call that caused it, if there was one. If its text
	// has a URL with a query or a user part, Err wraps it, and its own text has neither.
	// If failure-rate is reached other than by a failure, it has only the text of the last one.
	Err error
	// Streak, Window and Totals are the counts just before it.
	Streak uint64
	Window Window
	Totals Totals
	// Timeouts is how many of the failures behind a trip were timeouts.
	Timeouts uint64
	// Limit and Reason are those of an adaptive limit, as in [Status].
	Limit  int
	Reason string
}

func eventOf(id string, t gate.Transition) Event {
	return Event{
		ID: id, From: State(t.From), To: State(t.To), Time: t.Time, Cause: Cause(t.Cause), Err: t.Err,
		Streak: t.Streak, Window: Window(t.Window), Totals: totalsOf(&t.Counts), Timeouts: t.Timeouts,
		Limit: t.Limit, Reason: t.Reason,
	}
}

// maxBacklog is how many events wait for one subscriber. It lets each of 10,000
// breakers open and close a few times while the subscriber is stuck.
const maxBacklog = 1 << 16

// Subscribe has fn called for each transition of each breaker, one at a time
// and in order, on a goroutine of its own, until stop is called. fn may block,
// panic or call the panel without harming calls or other subscribers. If it
// falls 65,536 events behind, the oldest are dropped and that is logged.
func (p *Panel) Subscribe(fn func(Event)) (stop func()) {
	s := &subscriber{panel: p, fn: fn}
	p.subscribers.change(func(all []*subscriber) []*subscriber { return append(all, s) })
	return func() {
		p.subscribers.change(func(all []*subscriber) []*subscriber {
			return slices.DeleteFunc(all, func(other *subscriber) bool { return other == s })
		})
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stopped, s.backlog = true, nil
	}
}

// subscribers is copied on write, so that actors read it without a lock.
type subscribers struct {
	mu  sync.Mutex // keeps two changes apart
	all atomic.Pointer[[]*subscriber]
}

func (ss *subscribers) list() []*subscriber {
	if all := ss.all.Load(); all != nil {
		return *all
	}
	return nil
}

func (ss *subscribers) change(edit func([]*subscriber) []*subscriber) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	ss.all.Store(new(edit(slices.Clone(ss.list()))))
}

// publish is called by an actor, for each of its transitions.
func (p *Panel) publish(id string, t gate.Transition) {
	if b, ok := p.Lookup(id); ok {
		p.log.note(b, t)
	}
	for _, s := range p.subscribers.list() {
		s.push(eventOf(id, t))
	}
}

// subscriber has a goroutine only while it has a backlog.
type subscriber struct {
	panel *Panel
	fn    func(Event)

	mu                  sync.Mutex // protects the rest
	backlog             []Event
	dropped             int
	delivering, stopped bool
}

func (s *subscriber) push(e Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return
	}
	if len(s.backlog) == maxBacklog {
		s.backlog = s.backlog[1:]
		s.dropped++
	}
	s.backlog = append(s.backlog, e)
	if !s.delivering {
		s.delivering = true
		go s.deliverNext()
	}
}

// deliverNext takes one event, and leaves the next to a new goroutine: that
// way it makes no difference if fn ends its goroutine.
func (s *subscriber) deliverNext() {
	s.mu.Lock()
	if len(s.backlog) == 0 {
		s.backlog, s.delivering = nil, false
		s.mu.Unlock()
		return
	}
	e, dropped := s.backlog[0], s.dropped
	s.backlog, s.dropped = s.backlog[1:], 0
	s.mu.Unlock()

	defer func() { go s.deliverNext() }()
	defer s.panel.env.Survive("a subscriber", e.ID)
	if dropped > 0 {
		s.panel.options.logger.Warn("a slow subscriber missed breaker events", "missed", dropped)
	}
	s.fn(e)
}
