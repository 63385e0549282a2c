package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// networkLimit bounds one dial, write or request.
	networkLimit = 2 * time.Second
	// redial is the least pause between rounds of attempts; jitter adds up to as much again.
	redial = 400 * time.Millisecond

	notConnected = "not connected to NATS; acting alone"
)

// The last token of each subject.
const (
	reports          = "reports"
	commands         = "commands"
	views            = "views"
	instanceCommands = "errands" // commands for one instance
	inquiries        = "inquiries"
)

// link is one membership under one set of settings. It outlasts reconnections.
type link struct {
	fleet    *Fleet
	settings *settings
	header   header
	conn     *nats.Conn
	roster   *roster
	voter    *voter
	store    *store

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	up      atomic.Bool // set while connected
	wasDown atomic.Bool // set once a connection has been lost or has failed
	ended   atomic.Bool // set when the client has given up
	// Each holds a string that may be shown to anyone, and is empty if all is well.
	connProblem, storeProblem atomic.Value
}

// dial makes one attempt to connect, and leaves further ones to the client.
func dial(life context.Context, f *Fleet, s *settings) (*link, error) {
	l := &link{
		fleet: f, settings: s, roster: newRoster(),
		header: header{Version: formatVersion, From: rand.Text(), Name: s.instance},
	}
	l.voter, l.store = newVoter(l), newStore(l)
	l.connProblem.Store("")
	l.storeProblem.Store(notRead)
	var err error
	if l.conn, err = l.options().Connect(); err != nil {
		return nil, err
	}
	l.life, l.end = context.WithCancel(life)
	// When this instance connects, the others greet it with their latest reports.
	greetings := l.conn.NewInbox()
	if err := errors.Join(
		listen(l, l.subject(reports), l.voter.hear),
		listen(l, greetings, l.voter.hear),
		listen(l, l.subject(commands), l.obey),
		listen(l, l.subject(views), l.answerView),
		listen(l, l.subject(instanceCommands), l.obeyInstanceCommand),
		listen(l, l.subject(inquiries), l.answerInquiry),
	); err != nil {
		l.close()
		return nil, err
	}
	l.workers.Go(func() { l.voter.run(greetings) })
	l.workers.Go(l.store.run)
	return l, nil
}

func (l *link) options() nats.Options {
	o := l.settings.options
	o.Name, o.NoEcho = "breakerpanel "+l.settings.instance, true
	o.RetryOnFailedConnect, o.MaxReconnect, o.IgnoreAuthErrorAbort = true, -1, true
	o.ReconnectWait, o.ReconnectJitter, o.ReconnectJitterTLS = redial, redial, redial
	o.ReconnectBufSize = -1 // What could not be sent must fail, not arrive later.
	// A dead server is noticed before the others give this instance up.
	o.PingInterval, o.MaxPingsOut = time.Second, 2
	o.Timeout, o.FlusherTimeout = networkLimit, networkLimit
	o.CustomDialer, o.SkipHostLookup = &dialer{connCtx: l.fleet.connCtx}, true

	o.NoCallbacksAfterClientClose = true
	o.ConnectedCB, o.ReconnectedCB = l.connected, l.connected
	o.DisconnectedErrCB, o.ReconnectErrCB = l.disconnected, l.disconnected
	o.ClosedCB = func(*nats.Conn) { l.ended.Store(true) }
	o.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
		switch {
		case errors.Is(err, nats.ErrSlowConsumer):
			l.fleet.drop(err)
		case errors.Is(err, nats.ErrPermissionViolation):
			l.note(&l.connProblem, "NATS denies this user a subject that the fleet needs", err)
		}
	}
	return o
}

func (l *link) connected(*nats.Conn) {
	l.connProblem.Store("")
	l.storeProblem.Store(notRead) // Orders may have been missed while it was away.
	l.up.Store(true)
	l.voter.connected.raise()
	l.store.connected.raise()
	l.fleet.logger().Info("connected to the fleet", "instance", l.settings.instance)
}

func (l *link) disconnected(_ *nats.Conn, err error) {
	l.up.Store(false)
	l.wasDown.Store(true)
	problem := notConnected
	switch {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked):
		problem = "NATS refuses the credentials; acting alone"
	case errors.Is(err, nats.ErrSecureConnWanted), err != nil && strings.Contains(err.Error(), "tls: "):
		problem = "TLS with NATS fails; acting alone"
	}
	l.note(&l.connProblem, problem, err)
}

// note shows a problem in the status, and logs it with its cause if it is new.
func (l *link) note(slot *atomic.Value, problem string, cause error) {
	if slot.Swap(problem) != problem && l.fleet.connCtx.Err() == nil {
		l.fleet.logger().Warn(problem, "error", cause)
	}
}

func (l *link) problem() string {
	if problem := l.connProblem.Load().(string); problem != "" {
		return problem
	}
	if !l.up.Load() {
		return notConnected
	}
	return l.storeProblem.Load().(string)
}

func (l *link) close() {
	l.end()
	l.workers.Wait()
	// Closing a socket with unread data resets it, and the server may then lose
	// the goodbye. Its answer to a flush shows that it has read that far.
	if l.up.Load() {
		_ = l.conn.FlushTimeout(closeTimeout)
	}
	l.conn.Close()
}

func (l *link) subject(kind string) string { return "breakerpanel." + l.settings.token + "." + kind }

// room is how many bytes the lists of one message may take.
func (l *link) room() int { return min(maxMessage, int(l.conn.MaxPayload())) - envelope }

func (l *link) send(subject, replyTo string, message any) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return l.conn.PublishMsg(&nats.Msg{Subject: subject, Reply: replyTo, Data: data})
}

// listen passes each usable message of a subject to handle, one at a time.
func listen[M interface{ valid() bool }](l *link, subject string, handle func(m M, replyTo string)) error {
	_, err := l.conn.Subscribe(subject, func(raw *nats.Msg) {
		if m, ok := read[M](l, raw); ok && l.life.Err() == nil {
			handle(m, raw.Reply)
		}
	})
	return err
}

func read[M interface{ valid() bool }](l *link, raw *nats.Msg) (m M, ok bool) {
	if len(raw.Data) == 0 && raw.Header.Get("Status") != "" {
		return m, false // The server says that nobody else is listening.
	}
	m, err := decode[M](raw.Data)
	if err != nil {
		l.fleet.drop(err)
	}
	return m, err == nil
}

// signal wakes one goroutine. Raising it never blocks.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
