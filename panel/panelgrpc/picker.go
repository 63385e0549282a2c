package panelgrpc

import (
	"cmp"
	"context"
	"errors"
	"time"

	lb "google.golang.org/grpc/balancer"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/balancer"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/stream"
)

// picker chooses among the backends that were ready when it was made.
type picker struct {
	*target
	ready map[string]lb.Picker
	// plain has gRPC's own picker, which says why there is no connection.
	plain lb.State
}

func (p *picker) Pick(info lb.PickInfo) (lb.PickResult, error) {
	mark := interceptedOf(info.Ctx, info.FullMethodName)
	guarded := mark.passed(p.dependency)
	switch {
	case isHealthCheck(info.FullMethodName):
		return p.plain.Picker.Pick(info)
	case len(p.ready) == 0:
		if !guarded && p.plain.ConnectivityState == connectivity.TransientFailure {
			if err := p.turnAway(info.Ctx); err != nil {
				return lb.PickResult{}, err
			}
		}
		return p.plain.Picker.Pick(info)
	}
	a := &pick{ctx: info.Ctx}
	if mark != nil {
		a.kind, a.route = mark.kind, &mark.route
	} else {
		a.kind, a.route, a.failed = kindOf(info.FullMethodName), p.failed.routeOf(info.Ctx), &p.failed
	}
	if !guarded {
		p.turnedAway.Delete(info.Ctx)
		if err := a.admit(p.breaker); err != nil {
			return lb.PickResult{}, panelError{err}
		}
	}
	result, err := p.choose(a, info)
	if err != nil {
		a.withdraw()
		return result, err
	}
	a.follow(&result)
	return result, nil
}

// choose returns ErrNoSubConnAvailable, which has gRPC wait for the next picker, if the
// only usable backends are still connecting or if the pool is ahead of this picker.
func (p *picker) choose(a *pick, info lb.PickInfo) (result lb.PickResult, err error) {
	if err = a.attempt.Begin(p.pool, a.route); panel.Refused(err) {
		return result, panelError{err}
	} else if err != nil {
		return result, lb.ErrNoSubConnAvailable
	}
	if connection := p.ready[a.attempt.Address()]; connection != nil {
		result, err = connection.Pick(info)
	} else {
		err = lb.ErrNoSubConnAvailable
	}
	if err != nil {
		a.attempt.Withdraw()
	}
	return result, err
}

// turnAway is for an RPC that no interceptor counts, while all backends are down. It
// returns the circuit's rejection, if any. Otherwise gRPC fails the RPC at once or,
// under WaitForReady, asks again later. Only the end of its context tells which.
func (p *picker) turnAway(ctx context.Context) error {
	if p.breaker.State() != panel.Closed {
		p.turnedAway.Delete(ctx)
		probe, err := adapter.Begin(ctx, p.breaker, 0)
		if err != nil {
			return panelError{err}
		}
		_ = probe.End(adapter.Failure, errAllDown)
	} else if _, waiting := p.turnedAway.LoadOrStore(ctx, nil); !waiting {
		context.AfterFunc(ctx, func() {
			if _, failed := p.turnedAway.LoadAndDelete(ctx); failed {
				p.breaker.Fail()
			}
		})
	}
	return nil
}

var errAllDown = errors.New("no backend can be reached")

// pick is one attempt of an RPC.
type pick struct {
	ctx     context.Context
	kind    rpcKind
	route   *balancer.Route
	failed  *failedRoutes // nil if an interceptor keeps the route
	attempt balancer.Attempt
	// call is on the whole dependency's breaker. It is nil if an interceptor makes that call.
	call  *adapter.Call
	watch *stream.Watch // nil for a unary RPC
}

// admit does what it can of an interceptor's work. It may wait for a slot, but only
// on the goroutine of the RPC and for as long as that one's context lasts.
func (a *pick) admit(b *panel.Breaker) (err error) {
	switch a.kind {
	case unary:
		a.call, err = adapter.Begin(a.ctx, b, 0)
		return err
	case streaming:
		return a.admitStream(b)
	}
	if a.call, err = adapter.Begin(a.ctx, b, adapter.InParts); err != nil {
		return err
	}
	a.watch = stream.New(a.call)
	a.watch.AwaitsReply(a.ctx, a.call.Release)
	return nil
}

// admitStream begins a call that its caller's leaving does not end. Only gRPC can say
// whether the stream had an answer by then, and it does so a moment later.
func (a *pick) admitStream(b *panel.Breaker) (err error) {
	untilAdmitted, cancel := context.WithCancel(context.WithoutCancel(a.ctx))
	defer context.AfterFunc(a.ctx, cancel)()
	if a.call, err = adapter.Begin(untilAdmitted, b, adapter.InParts); err != nil {
		return cmp.Or(a.ctx.Err(), err)
	}
	a.watch = stream.New(a.call)
	if deadline, ok := a.ctx.Deadline(); ok && time.Until(deadline) <= conf.AutoTimeout {
		a.call.StreamBegan() // Its end must come soon, and is worth waiting for.
		a.watch.AwaitsReply(a.ctx, func() {})
	} else {
		a.watch.Began()
	}
	a.call.Release()
	return nil
}

func (a *pick) withdraw() {
	if a.call != nil {
		a.watch.Stop()
		a.call.Withdraw()
		_ = a.call.End(adapter.Ignored, nil)
	}
}

// follow has gRPC tell how the attempt ends.
func (a *pick) follow(result *lb.PickResult) {
	if a.kind == streaming {
		a.attempt.Untimed()
		a.attempt.MayLast()
	}
	next := result.Done
	result.Done = func(info lb.DoneInfo) {
		if a.end(info); next != nil {
			next(info)
		}
	}
}

func (a *pick) end(info lb.DoneInfo) {
	if !info.BytesSent && a.ctx.Err() == nil { // The connection has just closed, and gRPC picks another by itself.
		a.attempt.Withdraw()
		a.withdraw()
		return
	}
	verdict, err := classify(info.Err), info.Err
	if code := status.Code(err); a.kind == streaming && info.BytesReceived && (code == codes.Canceled || code == codes.DeadlineExceeded) {
		verdict, err = adapter.Success, nil // That is how a stream usually ends.
	}
	if err != nil && a.failed != nil {
		a.failed.keep(a.ctx, a.route)
	}
	if a.attempt.End(a.ctx, outcome.Outcome(verdict), err); a.call == nil {
		return
	}
	if a.kind == streaming { // Its call does not see the caller leave.
		if o, interrupted := a.attempt.InterruptedStream(a.ctx, outcome.Outcome(verdict)); interrupted {
			verdict = adapter.Verdict(o)
		}
	}
	a.watch.Stop()
	_ = a.call.End(verdict, err)
}
