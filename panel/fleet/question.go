package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const (
	// answerLimit is the silence after which no more answers are expected.
	answerLimit = time.Second
	// questionLimit ends a question even while answers still come.
	questionLimit = 10 * time.Second
)

// question is a message to the other instances, whose answers are awaited.
type question struct {
	link    *link
	inbox   *nats.Subscription
	awaited map[string]bool // by From
}

// reply is the parts of one instance's answer, put together.
type reply struct {
	name          string
	breakers      []ops.Summary
	detail        []byte
	arrived       time.Time
	parts         int
	overruledBy   int64
	reloadRefused bool
}

func everyone(*member) bool { return true }

// ask sends a question, on which wait must then be called. It awaits those who are asked.
func (l *link) ask(kind string, message any, asked func(*member) bool) (*question, error) {
	inbox, err := l.conn.SubscribeSync(l.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	q := &question{link: l, inbox: inbox, awaited: l.roster.living(asked)}
	if err := l.send(l.subject(kind), inbox.Subject, message); err != nil {
		_ = inbox.Unsubscribe()
		return nil, err
	}
	return q, nil
}

// wait returns the complete replies by From, and the names of those who gave none.
func (q *question) wait(ctx context.Context, silence time.Duration) (replies map[string]*reply, missing []string) {
	defer func() { _ = q.inbox.Unsubscribe() }()
	ctx, cancel := context.WithTimeout(ctx, questionLimit)
	defer cancel()
	replies, partial := map[string]*reply{}, map[string]*reply{}
	for len(q.awaited) > 0 {
		var raw *nats.Msg
		if within(ctx, silence, func(ctx context.Context) (err error) {
			raw, err = q.inbox.NextMsgWithContext(ctx)
			return err
		}) != nil {
			break
		}
		a, ok := read[answer](q.link, raw)
		if !ok {
			continue
		}
		if partial[a.From] == nil {
			partial[a.From] = &reply{name: a.Name, arrived: time.Now(), overruledBy: a.OverruledBy, reloadRefused: a.ReloadRefused}
		}
		r := partial[a.From]
		r.breakers, r.detail = append(r.breakers, a.Breakers...), append(r.detail, a.Detail...)
		if r.parts++; r.parts == a.Parts {
			replies[a.From] = r
			delete(q.awaited, a.From)
		}
	}
	return replies, q.link.roster.markMissing(q.awaited, replies, !errors.Is(ctx.Err(), context.Canceled))
}
