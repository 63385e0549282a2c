package fleet

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/admin"
)

// remembrance is how long an instance that fell silent stays in the view.
const remembrance = 5 * time.Minute

// roster is what an instance knows of the others. All its times are readings of
// this process's monotonic clock.
type roster struct {
	mu      sync.Mutex
	members map[string]*member
	// ballots has, for each breaker, those who vote on it or do not use it.
	ballots map[string]map[*member]ballot
}

type member struct {
	report
	started, heard time.Time
	// breakers are from the last view that it answered.
	breakers []admin.Summary
}

func (m *member) alive(now time.Time) bool { return now.Sub(m.heard) < m.Lifetime }

// A ballot is a vote, or else says that the breaker is unused.
type ballot struct {
	vote  bool
	clock time.Duration // as the voter wrote it
	began time.Time
}

func newRoster() *roster {
	return &roster{members: map[string]*member{}, ballots: map[string]map[*member]ballot{}}
}

// update takes in a report, and returns the ids on which it says something new.
func (r *roster) update(next report, now time.Time) (news []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.members[next.From]
	if m == nil {
		m = &member{started: now.Add(-next.Clock)}
		r.members[next.From] = m
	}
	if next.Clock < m.Clock {
		return nil // A greeting was overtaken.
	}
	slices.Sort(next.Unused)
	r.withdraw(m, next)
	m.report, m.heard = next, now
	for id, clock := range next.Votes {
		b := ballot{vote: true, clock: clock, began: now.Add(clock - next.Clock)}
		old := r.ballots[id][m]
		if !old.vote || old.clock != clock {
			news = append(news, id)
		} else if old.began.Before(b.began) {
			continue // Delay on the way makes a vote look newer than it is.
		}
		r.cast(id, m, b)
	}
	for _, id := range next.Unused {
		if old, ok := r.ballots[id][m]; !ok || old.vote {
			news = append(news, id)
			r.cast(id, m, ballot{})
		}
	}
	if next.Lifetime == 0 {
		r.withdraw(m, report{})
		delete(r.members, next.From)
	}
	return news
}

func (r *roster) cast(id string, m *member, b ballot) {
	if r.ballots[id] == nil {
		r.ballots[id] = map[*member]ballot{}
	}
	r.ballots[id][m] = b
}

// withdraw removes the ballots of m that next does not repeat.
func (r *roster) withdraw(m *member, next report) {
	for _, id := range slices.AppendSeq(slices.Clip(m.Unused), maps.Keys(m.Votes)) {
		if _, voted := next.Votes[id]; voted {
			continue
		}
		if _, unused := slices.BinarySearch(next.Unused, id); unused {
			continue
		}
		if delete(r.ballots[id], m); len(r.ballots[id]) == 0 {
			delete(r.ballots, id)
		}
	}
	m.Votes, m.Unused = nil, nil
}

// expire drops what has run out, and returns the ids that still have ballots.
func (r *roster) expire(now time.Time) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for from, m := range r.members {
		if !m.alive(now) {
			r.withdraw(m, report{})
		}
		if now.Sub(m.heard) > m.Lifetime+remembrance {
			delete(r.members, from)
		}
	}
	return slices.Collect(maps.Keys(r.ballots))
}

// living returns the names of the other instances, by their From.
func (r *roster) living(now time.Time) map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := map[string]string{}
	for from, m := range r.members {
		if m.alive(now) {
			names[from] = m.Name
		}
	}
	return names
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
			p.began = append(p.began, b.began)
			p.members = max(p.members, m.Members)
		}
	}
	return p
}

func (r *roster) knows(from string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.members[from] != nil
}
