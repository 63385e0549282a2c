// Package adapter is for those who put a breaker inside a client or a server,
// as panelhttp, panelgrpc and panelsql do. Other code needs only package panel.
//
// An adapter begins a [Call], does the work on its caller's goroutine under the
// call's context, and ends the call with a [Verdict]:
//
//	call, err := adapter.Begin(ctx, breaker, 0)
//	if err != nil {
//		return err // The work must not run.
//	}
//	err = call.Try(func(ctx context.Context) adapter.Attempt {
//		err := client.Get(ctx, key)
//		return adapter.Attempt{Err: err, Retryable: true}
//	})
//	return call.End(verdictOf(err), err)
package adapter

import (
	"context"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/call"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/panel"
)

// Verdict is what an adapter makes of an answer. A timeout, the caller's cancel,
// the configured lists of errors and the user's classifier all overrule it.
type Verdict uint8

// The verdicts.
const (
	// Success is any answer of a healthy dependency, even "not found".
	Success = Verdict(outcome.Success)
	// Failure counts against the circuit.
	Failure = Verdict(outcome.Failure)
	// Timeout is a failure for lack of time that the adapter itself has seen.
	Timeout = Verdict(outcome.Timeout)
	// Ignored says nothing of the dependency, like a request that was never sent.
	Ignored = Verdict(outcome.Ignored)
	// PartialFailure shows as a failure but never opens the circuit, since the
	// dependency still serves other calls, as a read-only database does.
	PartialFailure = Verdict(outcome.PartialFailure)
	// Overloaded is a failure in which the dependency says that it has too much to do.
	Overloaded = Verdict(outcome.Overloaded)
)

// Options say what kind of work a call is. Combine them with |.
type Options uint16

const (
	// MayStream allows [Call.Lift]. The context's Deadline then leaves out
	// call-timeout, since a deadline must never change.
	MayStream = Options(call.MayStream)
	// InParts is MayStream for an answer that is read piece by piece, such as a
	// body or rows. It allows [Call.Pause] and [Call.Resume], applies
	// idle-timeout, and makes all methods but Try safe for concurrent use.
	InParts = Options(call.InParts)
	// Continues is for a later step of work that was let in, such as a statement
	// in a transaction. It has a timeout and is counted, but it is never refused
	// and never waits for a slot, even after the panel has closed. It can be a probe.
	Continues = Options(call.Continues)
	// Kept is for a client that may keep the context, as SQL drivers do. End does
	// not cancel it: from then on it is as good as the caller's own, whose channel
	// Done returns. It allows [Call.Lift], as MayStream does.
	Kept = Options(call.Kept)
	// Connects is for opening a connection that calls will hold while they wait for
	// a slot. An adaptive limit sheds it once a few dozen calls are waiting.
	Connects = Options(call.Connects)
	// Unmetered is for a step that only serves other calls, such as connecting or
	// preparing a statement. It takes no token of a rate limit.
	Unmetered = Options(call.Unmetered)
	// ShowsDeadline is for a client that sets its socket's deadline from the context
	// and never looks at Done. The Deadline then shows even call-timeout = auto.
	ShowsDeadline = Options(call.ShowsDeadline)
	// Blocks is for work that waits for something to happen, such as Redis's BLPOP.
	// It may be refused, and is counted at End, but it has no timeout and no latency,
	// holds no slot and is not in flight. Run it without Try. A probe cannot wait, so
	// it is an ordinary call: make it with something quick.
	Blocks = Options(call.Blocks)
)

// Call is a call in progress. It must be ended with [Call.End].
type Call struct{ permit call.Permit }

// Begin asks to make a call. With an error, one of the panel's or the context's,
// the work must not run and the call has ended.
func Begin(ctx context.Context, b *panel.Breaker, o Options) (c *Call, err error) {
	c = new(Call) // Begin is inlined, so this can stay on the caller's stack.
	err = c.Begin(ctx, b, o)
	return c, err
}

// Begin is the function [Begin] for a zero Call that is part of a larger value.
// That saves an allocation.
func (c *Call) Begin(ctx context.Context, b *panel.Breaker, o Options) error {
	return c.permit.Begin(ctx, call.HandleOf(b), call.Traits(o)|call.Adapted)
}

// Context is the context for the work. It ends with the caller's and, if there
// is a timeout, then or at End.
func (c *Call) Context() context.Context { return c.permit.Context() }

// Untimed is [Call.Context] without the call's timeouts, for an adapter that
// interrupts the work by other means when that context ends.
func (c *Call) Untimed() context.Context { return c.permit.Untimed() }

// Attempt is the result of one try.
type Attempt struct {
	Err error
	// Retryable says that another try might succeed, and that repeating is safe.
	Retryable bool
	// Answered says that Err is the answer of a healthy dependency, such as "not
	// found", so that [Hedge] need not wait for another.
	Answered bool
	// Unfinished says that the answer has not begun, and another Try will follow.
	Unfinished bool
	// RetryAfter is the least wait that the dependency has asked for.
	RetryAfter time.Duration
}

// Try runs the part of the work that ends when the answer begins, again if that
// fails and the settings allow, and returns the last try's error. A try disposes
// of the answer of the one before it. Its context has attempt-timeout, and lasts
// until End. Call Try again only after an attempt that was Unfinished.
//
// A panic in try ends the call as a failure, and keeps its value and stack.
func (c *Call) Try(try func(context.Context) Attempt) error {
	return c.permit.Try(func(ctx context.Context) call.Attempt { return call.Attempt(try(ctx)) })
}

// Once is Try for work that must not be repeated. It is a little quicker.
func (c *Call) Once(work func(context.Context) error) error { return c.permit.Once(work) }

// MayRetry reports whether Try could make a second attempt, so that an adapter
// prepares to repeat a request only when it may have to.
func (c *Call) MayRetry() bool { return c.permit.MayRetry() }

// MayHedge reports whether [Hedge] could run two attempts at once.
func (c *Call) MayHedge() bool { return c.permit.MayHedge() }

// Hedge is [Call.Try] for work that changes nothing, and so can run twice at once.
// If the settings allow, a slow attempt is joined by a second, on another goroutine.
// The first good answer wins, and the other's context ends. Hedge returns when both
// have, and gives every result but the one that it returns to discard.
//
// It costs more than Try, so use it only if [Call.MayHedge], and not with [Kept]. A
// panic in try is raised again as a [*panel.PanicError].
func Hedge[T any](c *Call, try func(context.Context) (T, Attempt), discard func(T)) (T, error) {
	return call.Hedge(&c.permit, call.Hedgeable[T]{
		Try: func(ctx context.Context) (T, call.Attempt) {
			value, a := try(ctx)
			return value, call.Attempt(a)
		},
		Discard: func(loser, _ T) { discard(loser) },
	})
}

// End counts the call unless that is done, frees its slots and ends its context.
// It returns err as [Call.Err] does. A second End changes nothing.
func (c *Call) End(v Verdict, err error) error { return c.permit.End(outcome.Outcome(v), err) }

// Report counts the call now, ahead of End. Only the first verdict counts. err may be nil.
func (c *Call) Report(v Verdict, err error) { c.permit.Report(outcome.Outcome(v), err) }

// Withdraw is Report and Release for a step that says nothing of the dependency
// and that users would not think of as a call. It is not counted at all, unless
// it has been already, as a timeout is. The context lasts until End.
func (c *Call) Withdraw() { c.permit.Withdraw() }

// Err returns the work's error as its caller should see it: if the time is up,
// it also matches [panel.ErrTimeout].
func (c *Call) Err(err error) error { return c.permit.Err(err) }

// MayBeCut reports whether call-timeout has passed and the work could tell from
// its context, so that what it has made may be only a part. Ask before End.
func (c *Call) MayBeCut() bool { return c.permit.MayBeCut() }

// IsProbe reports whether the call is a probe. Other calls may be rejected until
// it is counted, so report it as early as can be.
func (c *Call) IsProbe() bool { return c.permit.IsProbe() }

// Timeout is the time that the call was given, or 0 if only its caller's context bounds it.
func (c *Call) Timeout() time.Duration { return c.permit.Timeout() }

// Pause says that nobody is waiting for the dependency, as between two reads of
// a body. That time is never held against it. A call whose caller does not come
// back is counted and frees its slots, whether or not End ever comes.
func (c *Call) Pause() { c.permit.Pause() }

// Resume ends a pause, which counts as progress. It returns the context's error
// if the call has been cut off, so a timeout holds even for a source that does
// not look at its context.
func (c *Call) Resume() error { return c.permit.Resume() }

// NeedsProgress reports whether the call's timeout is a wait for progress, as
// under call-timeout = auto with no deadline.
func (c *Call) NeedsProgress() bool { return c.permit.NeedsProgress() }

// Progress starts that wait again, and the wait of idle-timeout. It is for
// progress that ends no pause, and is always safe for concurrent use.
func (c *Call) Progress() { c.permit.Progress() }

// IdleTimeout is idle-timeout if a time is written for it, or else 0.
func (c *Call) IdleTimeout() time.Duration { return c.permit.IdleTimeout() }

// Lift takes call-timeout away from work that has turned out to be a stream. A
// written idle-timeout stays.
func (c *Call) Lift() { c.permit.Lift() }

// StreamBegan says that the dependency has begun to answer a stream, which is to
// be judged later. Its latency ends now, and it is a success if its caller leaves.
func (c *Call) StreamBegan() { c.permit.StreamBegan() }

// ProbeTimeLeft is how long a probe may still take to be counted, before it
// reopens the circuit. For other calls it is the longest duration.
func (c *Call) ProbeTimeLeft() time.Duration { return c.permit.ProbeTimeLeft() }

// Release frees the call's slots ahead of End, for work that no longer loads the
// dependency or that may wait for other calls through the same breaker.
func (c *Call) Release() { c.permit.Release() }

// Pin keeps b for as long as its panel lasts, and returns it. It is for the fixed
// id that a user gives to an adapter, whose calls a full panel must never refuse.
func Pin(b *panel.Breaker) *panel.Breaker {
	call.HandleOf(b).Pin()
	return b
}

// Bound returns a context that ends at b's call-timeout. It is for housekeeping,
// which must not hang but is no call: nothing is refused or counted.
func Bound(ctx context.Context, b *panel.Breaker) (context.Context, context.CancelFunc) {
	return call.HandleOf(b).Bound(ctx)
}
