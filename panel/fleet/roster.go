package fleet

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// remembrance is how long an instance that fell silent stays in the view.
const remembrance = 5 * time.Minute

// roster is what an instance knows of the others. All its times are readings of
// this process's monotonic clock.
type roster struct {
	mu      sync.Mutex // protects the maps and their members
	members map[string]*member
	// left has when each instance said goodbye, since its greeting may arrive after that.
	left map[string]time.Time
	// ballots has, for each breaker, those who vote on it or do not use it.
	ballots map[string]map[*member]ballot
}

type member struct {
	report
	// started is when its Clock read 0.
	started, heard time.Time
	// mute is set from a question that it did not answer until it is next heard.
	mute bool
	// succeeded is set once it has taken the place of an instance that was restarted.
	succeeded bool
	// breakers are from the last view that it answered.
	breakers []ops.Summary
}

func (m *member) alive(now time.Time) bool { return now.Sub(m.heard) < m.Lifetime }

// A ballot is a vote, or else says that the breaker is unused.
type ballot struct {
	vote  bool
	began time.Duration // by the voter's Clock
}

func newRoster() *roster {
	return &roster{members: map[string]*member{}, left: map[string]time.Time{}, ballots: map[string]map[*member]ballot{}}
}

// update takes in a report, and returns the ids on which it says something new.
func (r *roster) update(next report, now time.Time) (news []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, gone := r.left[next.From]; gone {
		return nil
	}
	m, started := r.members[next.From], now.Add(-next.Clock)
	if m == nil {
		m = &member{started: started, heard: now}
		r.members[next.From] = m
	}
	if next.Clock < m.Clock {
		return nil // A greeting was overtaken.
	}
	// Delay on the way would make old votes look new, so the quickest report sets
	// the time. It may creep forward, since clocks run at slightly different rates.
	if m.started = m.started.Add(now.Sub(m.heard) / 100); started.Before(m.started) {
		m.started = started
	}
	slices.Sort(next.Unused)
	if !maps.Equal(m.Votes, next.Votes) || !slices.Equal(m.Unused, next.Unused) {
		news = r.recast(m, next)
	}
	m.report, m.heard, m.mute = next, now, false
	if next.Lifetime == 0 {
		r.recast(m, report{})
		delete(r.members, next.From)
		r.left[next.From] = now
	}
	return news
}

// recast replaces the ballots of m with those of next, and returns the ids of
// the new ones.
func (r *roster) recast(m *member, next report) (news []string) {
	for id := range m.ballots() {
		if _, still := next.ballotOn(id); !still {
			if delete(r.ballots[id], m); len(r.ballots[id]) == 0 {
				delete(r.ballots, id)
			}
		}
	}
	for id, b := range next.ballots() {
		if old, had := m.ballotOn(id); had && old == b {
			continue
		}
		if r.ballots[id] == nil {
			r.ballots[id] = map[*member]ballot{}
		}
		r.ballots[id][m], news = b, append(news, id)
	}
	m.Votes, m.Unused = next.Votes, next.Unused
	return news
}

func (r *report) ballots() iter.Seq2[string, ballot] {
	return func(yield func(string, ballot) bool) {
		for id, began := range r.Votes {
			if !yield(id, ballot{vote: true, began: began}) {
				return
			}
		}
		for _, id := range r.Unused {
			if !yield(id, ballot{}) {
				return
			}
		}
	}
}

// ballotOn needs Unused to be sorted.
func (r *report) ballotOn(id string) (ballot, bool) {
	if began, ok := r.Votes[id]; ok {
		return ballot{vote: true, began: began}, true
	}
	_, unused := slices.BinarySearch(r.Unused, id)
	return ballot{}, unused
}

// expire drops what has run out, and returns the ids that still have ballots.
func (r *roster) expire(now time.Time) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for from, m := range r.members {
		if !m.alive(now) {
			r.recast(m, report{})
		}
		if now.Sub(m.heard) > m.Lifetime+remembrance {
			delete(r.members, from)
		}
	}
	maps.DeleteFunc(r.left, func(_ string, at time.Time) bool { return now.Sub(at) > remembrance })
	return slices.Collect(maps.Keys(r.ballots))
}

// living returns the From of each other instance that matches.
func (r *roster) living(matches func(*member) bool) map[string]bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	froms, now := map[string]bool{}, time.Now()
	for from, m := range r.members {
		if m.alive(now) && matches(m) {
			froms[from] = true
		}
	}
	return froms
}

// size counts the living, and this instance.
func (r *roster) size(now time.Time) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	size := 1
	for _, m := range r.members {
		if m.alive(now) {
			size++
		}
	}
	return size
}

// poll is how the other instances stand on one breaker.
type poll struct {
	// began has the start of each vote's evidence.
	began  []time.Time
	unused int
	// members is the largest fleet that any voter sees.
	members int
}

func (r *roster) poll(id string, now time.Time) (p poll) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.began = make([]time.Time, 0, len(r.ballots[id]))
	var youngest time.Time
	for m, b := range r.ballots[id] {
		if b.vote && m.alive(now) && m.started.After(youngest) {
			youngest = m.started
		}
	}
	for m, b := range r.ballots[id] {
		switch {
		case !m.alive(now):
		case !b.vote:
			p.unused++
		// Voters must have lived at the same time, or one sick instance that
		// crashes and comes back would second its own vote.
		case !m.heard.Before(youngest):
			p.began = append(p.began, m.started.Add(b.began))
			p.members = max(p.members, m.Members)
		}
	}
	return p
}

// miss returns the names of those who are still awaited, and notes them as mute
// if they had their time. One that has said goodbye meanwhile is not missed.
func (r *roster) miss(awaited map[string]bool, replies map[string]*reply, hadTime bool) (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for from, m := range r.members {
		if awaited[from] {
			m.mute, names = m.mute || hadTime, append(names, m.Name)
		} else if replies[from] != nil {
			m.mute = false
		}
	}
	slices.Sort(names)
	return names
}

// silent names those who are out of touch and have not been restarted.
func (r *roster) silent(self string, now time.Time) (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropRestarted(now)
	running := map[string]bool{self: true}
	for _, m := range r.members {
		running[m.Name] = running[m.Name] || m.alive(now)
	}
	for _, m := range r.members {
		if m.mute && m.alive(now) || !running[m.Name] {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

// dropRestarted forgets each instance that is out of touch, if another has started
// in its seat since it was last heard. It needs r.mu.
func (r *roster) dropRestarted(now time.Time) {
	inTouch := func(m *member) bool { return m.alive(now) && !m.mute }
	for from, old := range r.members {
		if inTouch(old) {
			continue
		}
		for _, m := range r.members {
			sameSeat := m.Name == old.Name || m.Seat != "" && m.Seat == old.Seat
			if sameSeat && inTouch(m) && !m.succeeded && m.started.After(old.heard) {
				m.succeeded = true
				r.recast(old, report{})
				delete(r.members, from)
				break
			}
		}
	}
}
