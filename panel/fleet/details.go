package fleet

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// inquiry asks for the detail of one breaker.
type inquiry struct {
	header
	// To is the only instance that is asked, or empty if all are.
	To string `json:"to,omitempty"`
	ID string `json:"id"`
	// Within is how far back the timeline should reach.
	Within time.Duration `json:"within"`
}

// Details asks other instances, which have the given keys in [Fleet.View], for all
// about one breaker, and returns what they answer in time by key. Times are by this
// instance's clock, and the timelines leave out the points that had ended by since.
func (f *Fleet) Details(ctx context.Context, keys []string, id string, since time.Time) map[string]ops.Detail {
	l := f.connectedLink()
	if l == nil || !shareable(id) {
		return nil
	}
	ask := inquiry{header: l.header, ID: idtext.Encode(id), Within: time.Since(since)}
	if len(keys) == 1 {
		ask.To = keys[0]
	}
	q, err := l.ask(inquiries, ask, func(m *member) bool { return supportsRelay(m) && slices.Contains(keys, m.From) })
	if err != nil {
		return nil
	}
	replies, _ := q.wait(ctx, answerLimit)
	details := map[string]ops.Detail{}
	for key, r := range replies {
		var d ops.Detail
		if slices.Contains(keys, key) && json.Unmarshal(r.detail, &d) == nil {
			describe.SetClock(&d, r.arrived)
			details[key] = d
		}
	}
	return details
}

// answerInquiry sends a breaker's detail, in as many parts as the server's limit on messages demands.
func (l *link) answerInquiry(ask inquiry, replyTo string) {
	if replyTo == "" || ask.To != "" && ask.To != l.header.From {
		return
	}
	parts := [][]byte{nil} // An empty answer says that there is no such breaker.
	if b, ok := l.fleet.panel.Lookup(idtext.Decode(ask.ID)); ok {
		if text, err := json.Marshal(describe.Detail(b, new(b.Status()), time.Now().Add(-ask.Within), false)); err == nil {
			parts = slices.Collect(slices.Chunk(text, max(l.room()*3/4, 1))) // Base64 adds a third.
		}
	}
	for _, part := range parts {
		if l.send(replyTo, "", answer{header: l.header, Parts: len(parts), Detail: part}) != nil {
			return
		}
	}
}
