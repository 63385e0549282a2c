package fleet

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

// settleTime is how long no trip is lent or borrowed after NATS was away. The first
// few instances to come back must not take themselves for the whole fleet.
const settleTime = 2 * time.Second

// heartbeat grows with the fleet, so that no instance hears over 100 a second.
func heartbeat(size int) time.Duration {
	return min(max(time.Second, time.Duration(size)*10*time.Millisecond), time.Minute)
}

// lifetime lets a report outlast two lost heartbeats and a change of server.
func lifetime(size int) time.Duration { return 3*heartbeat(size) + 2*time.Second }

// pause is the least time after a changed report with so many ballots before
// the next, however fast breakers move.
func pause(size, ballots int) time.Duration {
	return min(heartbeat(size)/40*time.Duration(1+ballots/20), heartbeat(size))
}

// voter tells the others of this instance's trips, and borrows theirs. It knows
// breakers by their ids as idtext writes them.
type voter struct {
	link            *link
	panel           *panel.Panel
	started         time.Time
	connected, news signal

	// These belong to run.
	tripped     map[string]time.Time // breakers that are not closed, and their evidence
	votes       map[string]time.Duration
	unused      map[string]bool
	localStates map[string]localState // as last read, within this tick
	changed     bool                  // since the last report
	settledAt   time.Time

	staleMu sync.Mutex        // protects stale
	stale   map[string]change // breakers to look at again

	sendMu sync.Mutex // protects latest, and keeps reports in the order of their clocks
	latest report
}

// change says where a breaker has changed, or may have.
type change uint8

const (
	elsewhere change = iota
	here
)

func newVoter(l *link) *voter {
	return &voter{
		link: l, panel: l.fleet.panel, started: time.Now(), connected: newSignal(), news: newSignal(),
		tripped: map[string]time.Time{}, votes: map[string]time.Duration{}, unused: map[string]bool{},
		localStates: map[string]localState{}, stale: map[string]change{},
	}
}

// run asks, on each connection, that the others send their reports to greetings.
func (v *voter) run(greetings string) {
	defer v.panel.Subscribe(func(e panel.Event) { v.markStale(here, idtext.Encode(e.ID)) })()
	for _, s := range v.panel.Statuses() {
		if s.State != panel.Closed {
			v.markStale(here, idtext.Encode(s.ID))
		}
	}
	ticker, due := time.NewTicker(tick), time.NewTimer(tick)
	defer ticker.Stop()
	defer due.Stop()
	var quietUntil time.Time
	for {
		beat, replyTo := false, ""
		select {
		case <-v.link.life.Done():
			v.leave()
			return
		case <-v.connected:
			beat, replyTo = true, greetings
		case <-due.C:
			beat = true
		case <-v.news:
		case <-ticker.C:
			clear(v.localStates)
			v.markStale(here, slices.Concat(v.link.roster.expire(time.Now()),
				slices.Collect(maps.Keys(v.tripped)), slices.Collect(maps.Keys(v.unused)))...)
		}
		now := time.Now()
		size := v.link.roster.size(now)
		if v.link.wasDown.Load() && (!v.link.up.Load() || replyTo != "") {
			v.settledAt = now.Add(settleTime)
		}
		v.reviewStale(now, size)
		switch {
		case beat || v.changed && !now.Before(quietUntil):
			if v.changed { // A mere heartbeat must not hold up the next vote.
				quietUntil = now.Add(pause(size, len(v.votes)+len(v.unused)))
			}
			v.report(replyTo, size)
			due.Reset(heartbeat(size))
		case v.changed:
			due.Reset(time.Until(quietUntil))
		}
	}
}

// hear takes in another instance's report, and greets it if it is new.
func (v *voter) hear(r report, replyTo string) {
	now := time.Now()
	v.markStale(elsewhere, v.link.roster.update(r, now)...)
	if replyTo == "" {
		return
	}
	v.sendMu.Lock()
	defer v.sendMu.Unlock()
	if v.latest.Lifetime > 0 {
		v.latest.Members = v.link.roster.size(now)
		v.send(replyTo, "")
	}
}

func (v *voter) markStale(c change, ids ...string) {
	if len(ids) == 0 {
		return
	}
	v.staleMu.Lock()
	defer v.staleMu.Unlock()
	for _, id := range ids {
		v.stale[id] = max(v.stale[id], c)
	}
	v.news.raise()
}

func (v *voter) reviewStale(now time.Time, size int) {
	v.staleMu.Lock()
	stale := v.stale
	v.stale = map[string]change{}
	v.staleMu.Unlock()
	for text, c := range stale {
		if id := idtext.Decode(text); shareable(id) && (c == here || v.mayMatter(text, now, size)) {
			v.review(id, text, now, size)
		}
	}
}

// mayMatter weighs the others' new votes against the last localState, which saves asking
// the breaker for its status after each of many votes.
func (v *voter) mayMatter(text string, now time.Time, size int) bool {
	own, known := v.localStates[text]
	switch {
	case !known:
		return true
	case own.used && own.quorum == 0:
		return false
	}
	others := v.link.roster.poll(text, now)
	return others.reachesQuorum(own, size) || others.needsUnusedBallot(own) != v.unused[text]
}

// review brings this instance's ballot on a breaker up to date, and opens the
// breaker if the others' votes reach the quorum.
func (v *voter) review(id, text string, now time.Time, size int) {
	var s panel.Status
	if b, ok := v.panel.Lookup(id); ok {
		s = b.Status()
	} else {
		s.Settings = v.panel.Config().Settings(id)
	}
	if s.State == panel.Closed {
		delete(v.tripped, text)
	} else {
		v.tripped[text] = evidence(&s, v.tripped[text])
	}
	own, others := localStateOf(&s), v.link.roster.poll(text, now)
	v.localStates[text] = own
	newVote := setOrDelete(v.votes, text, v.tripped[text].Sub(v.started), votes(&s))
	newUse := setOrDelete(v.unused, text, true, others.needsUnusedBallot(own))
	v.changed = v.changed || newVote || newUse

	if !now.Before(v.settledAt) && others.reachesQuorum(own, size) {
		// The breaker is made if need be, so that even its first call is spared.
		call.HandleOf(v.panel.Breaker(id)).Command(gate.Borrow{})
	}
}

// setOrDelete puts a value in m or takes it out, and reports whether that changed m.
func setOrDelete[V comparable](m map[string]V, key string, value V, wanted bool) bool {
	old, had := m[key]
	if !wanted {
		delete(m, key)
		return had
	}
	m[key] = value
	return !had || old != value
}

// report leaves out what one message has no room for, which can only make a
// shared trip less likely.
func (v *voter) report(replyTo string, size int) {
	r := report{header: v.link.header, Seat: v.link.settings.seat, Lifetime: lifetime(size), Members: size, Votes: map[string]time.Duration{}}
	room := v.link.room()
	fits := func(id string) bool {
		quoted, _ := json.Marshal(id)
		room -= len(quoted) + len(":-9223372036854775808,")
		return room >= 0
	}
	settled := !time.Now().Before(v.settledAt)
	for _, id := range slices.Sorted(maps.Keys(v.votes)) {
		if settled && fits(id) {
			r.Votes[id] = v.votes[id]
		}
	}
	for _, id := range slices.Sorted(maps.Keys(v.unused)) {
		if fits(id) {
			r.Unused = append(r.Unused, id)
		}
	}
	v.sendMu.Lock()
	defer v.sendMu.Unlock()
	v.latest, v.changed = r, false
	v.send(v.link.subject(reports), replyTo)
}

func (v *voter) leave() {
	v.sendMu.Lock()
	defer v.sendMu.Unlock()
	v.latest = report{header: v.link.header, Members: 1}
	v.send(v.link.subject(reports), "")
}

func (v *voter) send(subject, replyTo string) {
	v.latest.Clock = max(time.Since(v.started), 1)
	_ = v.link.send(subject, replyTo, v.latest) // The next heartbeat says it all again.
}
