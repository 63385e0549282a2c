package fleet

import (
	"iter"
	"slices"
	"time"
)

// A ballot is a vote, or else says that the breaker is unused.
type ballot struct {
	vote  bool
	began time.Duration // by the voter's Clock
}

// replaceBallots replaces the ballots of m with those of next, and returns the ids of
// the new ones.
func (r *roster) replaceBallots(m *member, next report) (news []string) {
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

// poll is the other instances' ballots on one breaker.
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
		// crashes and comes back would vote twice.
		case !m.heard.Before(youngest):
			p.began = append(p.began, m.started.Add(b.began))
			p.members = max(p.members, m.Members)
		}
	}
	return p
}
