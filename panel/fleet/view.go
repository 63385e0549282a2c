package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// View asks every instance for its breakers, and returns the instances by name.
// Those that are known but do not answer in time are marked silent, as are all
// the others while NATS is away. The error is always nil.
func (f *Fleet) View(ctx context.Context) ([]ops.Instance, error) {
	self := ops.Instance{Name: f.settings.Load().instance, Breakers: describe.Summaries(f.panel), ReloadRefused: f.panel.RefusedReload() != nil}
	l := f.link.Load()
	if l == nil {
		return []ops.Instance{self}, nil
	}
	var replies map[string]*reply
	if l.up.Load() {
		if q, err := l.ask(views, l.header, everyone); err == nil {
			replies, _ = q.wait(ctx, answerLimit)
		}
	}
	all := l.roster.view(self.Name, replies, time.Now())
	all[l.header.From] = self
	return listed(all), nil
}

// view joins the replies with those who gave none, by From.
func (r *roster) view(self string, replies map[string]*reply, now time.Time) map[string]ops.Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	all, answered := map[string]ops.Instance{}, map[string]bool{self: true}
	for from, reply := range replies {
		all[from], answered[reply.name] = ops.Instance{Name: reply.name, Breakers: reply.breakers, ReloadRefused: reply.reloadRefused}, true
	}
	r.dropRestarted(now)
	for from, m := range r.members {
		switch {
		case replies[from] != nil:
			m.breakers = replies[from].breakers
		case answered[m.Name] && !m.alive(now): // It was restarted.
			r.remove(m)
		default:
			all[from] = ops.Instance{Name: m.Name, Silent: true, Breakers: m.breakers}
		}
	}
	return all
}

// listed sorts instances, and tells apart those of one name by their From.
func listed(all map[string]ops.Instance) []ops.Instance {
	countByName := map[string]int{}
	for instance := range maps.Values(all) {
		countByName[instance.Name]++
	}
	list := make([]ops.Instance, 0, len(all))
	for from, instance := range all {
		if countByName[instance.Name] > 1 {
			instance.Name += "#" + strings.ToLower(from[:min(len(from), 6)])
		}
		instance.Key = from
		// The roster keeps the original.
		instance.Breakers = append([]ops.Summary{}, instance.Breakers...)
		list = append(list, instance)
	}
	slices.SortFunc(list, func(a, b ops.Instance) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// answerView sends this instance's breakers, in as many parts as the server's limit on messages demands.
func (l *link) answerView(_ header, replyTo string) {
	if replyTo == "" {
		return
	}
	parts := split(describe.Summaries(l.fleet.panel), l.room())
	head := answer{header: l.header, Parts: len(parts), ReloadRefused: l.fleet.panel.RefusedReload() != nil}
	for _, part := range parts {
		if l.send(replyTo, "", struct {
			answer
			Breakers []json.RawMessage `json:"breakers"`
		}{head, part}) != nil {
			return // The asker shows this instance as silent.
		}
	}
}

// split encodes breakers into parts of at most room bytes. One whose id alone
// is too long for that is left out.
func split(breakers []ops.Summary, room int) (parts [][]json.RawMessage) {
	var part []json.RawMessage
	size := 0
	for i := range breakers {
		data, err := json.Marshal(&breakers[i])
		if err != nil || len(data) > room {
			continue
		}
		if size+len(data) > room {
			parts, part, size = append(parts, part), nil, 0
		}
		part, size = append(part, data), size+len(data)+len(",")
	}
	return append(parts, part)
}
