package fleet

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// silentRetention is how long an instance that fell silent stays in the view.
const silentRetention = 5 * time.Minute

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
	// unresponsive is set from a question that it did not answer until it is next heard.
	unresponsive bool
	// isReplacement is set once it has taken the place of an instance that was restarted.
	isReplacement bool
	// breakers are from the last view that it answered.
	breakers []ops.Summary
}

func (m *member) alive(now time.Time) bool { return now.Sub(m.heard) < m.Lifetime }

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
		return nil // A newer report has arrived before this one.
	}
	// Delay on the way would make old votes look new, so the quickest report sets
	// the time. It may creep forward, since clocks run at slightly different rates.
	if m.started = m.started.Add(now.Sub(m.heard) / 100); started.Before(m.started) {
		m.started = started
	}
	slices.Sort(next.Unused)
	if !maps.Equal(m.Votes, next.Votes) || !slices.Equal(m.Unused, next.Unused) {
		news = r.replaceBallots(m, next)
	}
	m.report, m.heard, m.unresponsive = next, now, false
	if next.Lifetime == 0 {
		r.remove(m)
		r.left[next.From] = now
	}
	return news
}

// remove forgets a member and its ballots. It needs r.mu.
func (r *roster) remove(m *member) {
	r.replaceBallots(m, report{})
	delete(r.members, m.From)
}

// expire drops what has run out, and returns the ids that still have ballots.
func (r *roster) expire(now time.Time) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for from, m := range r.members {
		if !m.alive(now) {
			r.replaceBallots(m, report{})
		}
		if now.Sub(m.heard) > m.Lifetime+silentRetention {
			delete(r.members, from)
		}
	}
	maps.DeleteFunc(r.left, func(_ string, at time.Time) bool { return now.Sub(at) > silentRetention })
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

// size counts the instances that are alive, and this one.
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

// markMissing returns the names of those who are still awaited, and marks them unresponsive
// if they had time to answer. One that has said goodbye meanwhile is not missed.
func (r *roster) markMissing(awaited map[string]bool, replies map[string]*reply, hadTime bool) (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for from, m := range r.members {
		if awaited[from] {
			m.unresponsive, names = m.unresponsive || hadTime, append(names, m.Name)
		} else if replies[from] != nil {
			m.unresponsive = false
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
		if m.unresponsive && m.alive(now) || !running[m.Name] {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

// dropRestarted forgets each instance that is out of touch, if another with its
// name or Seat has started since it was last heard. It needs r.mu.
func (r *roster) dropRestarted(now time.Time) {
	inTouch := func(m *member) bool { return m.alive(now) && !m.unresponsive }
	for _, old := range r.members {
		if inTouch(old) {
			continue
		}
		for _, m := range r.members {
			sameSeat := m.Name == old.Name || m.Seat != "" && m.Seat == old.Seat
			if sameSeat && inTouch(m) && !m.isReplacement && m.started.After(old.heard) {
				m.isReplacement = true
				r.remove(old)
				break
			}
		}
	}
}
