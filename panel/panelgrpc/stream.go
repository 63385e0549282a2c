package panelgrpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/internal/adapter"
)

// StreamClientInterceptor opens each stream through the breaker id.
//
// call-timeout bounds the opening and never cuts off a stream. A stream is
// judged by its first message or its status, whichever comes first, and then
// gives back its bulkhead place. One that is quiet for all of call-timeout is
// ignored. Streams are not retried.
func StreamClientInterceptor(p *panel.Panel, id string, opts ...Option) grpc.StreamClientInterceptor {
	breakers := newBreakers(p.Breaker, id, opts)
	return func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		if isHealthCheck(method) {
			return open(ctx, desc, cc, method, opts...)
		}
		permit, err := breakers.of(method).Acquire(ctx)
		if err != nil {
			return nil, panelError{err}
		}
		returned := false
		defer adapter.FailUnless(&returned, permit)
		opts = append(slices.Clip(opts), grpc.OnFinish(func(error) {
			// A caller may end a stream by closing its connection alone.
			if cc.GetState() == connectivity.Shutdown {
				_ = adapter.Finish(permit, panel.Ignored, nil)
			}
		}))
		next, err := open(streamContext{permit.Context(), ctx}, desc, cc, method, opts...)
		returned = true
		if err != nil {
			return nil, finish(permit, err)
		}
		return &clientStream{
			ClientStream: next, permit: permit, oneReply: !desc.ServerStreams,
			quiet: liftTimeout(ctx, permit, permit.Detach),
			// A caller may end a stream by its context alone.
			unwatch: context.AfterFunc(ctx, func() { permit.Done(ctx.Err()) }),
		}, nil
	}
}

// streamContext hides call-timeout's deadline, which gRPC would send to the
// server, where it could not be lifted.
type streamContext struct {
	context.Context
	caller context.Context
}

func (c streamContext) Deadline() (time.Time, bool) { return c.caller.Deadline() }

// Err prefers the caller's. Its deadline also ends the permit, which gRPC could
// otherwise report as Canceled.
func (c streamContext) Err() error {
	if err := c.Context.Err(); err != nil {
		return cmp.Or(c.caller.Err(), err)
	}
	return nil
}

// liftTimeout takes a stream's timeout away, and returns a timer, or nil, that
// judges the stream if it stays quiet and then calls after.
//
// Quiet says nothing of health, unless the stream is a probe: a circuit that
// only quiet streams use would never close. That must not wait for probe-timeout.
func liftTimeout(caller context.Context, permit *panel.Permit, after func()) *time.Timer {
	const longestProbe = time.Second
	permit.Answered()
	deadline, bounded := permit.Context().Deadline()
	permit.Lift()
	outcome, wait := panel.Ignored, time.Until(deadline)
	switch callers, _ := caller.Deadline(); {
	case permit.IsProbe() && bounded:
		outcome, wait = panel.Success, min(wait/2, longestProbe)
	case permit.IsProbe():
		outcome, wait = panel.Success, longestProbe
	case !bounded || deadline.Equal(callers):
		return nil
	}
	return time.AfterFunc(wait, func() {
		permit.Judge(outcome, nil)
		after()
	})
}

func stop(timer *time.Timer) {
	if timer != nil {
		timer.Stop()
	}
}

type clientStream struct {
	grpc.ClientStream
	permit   *panel.Permit
	quiet    *time.Timer
	unwatch  func() bool
	oneReply bool
	answered bool
}

func (s *clientStream) SendMsg(m any) error {
	err := s.ClientStream.SendMsg(m)
	if err == nil || errors.Is(err, io.EOF) { // After io.EOF, RecvMsg has the status.
		return err
	}
	return s.end(err)
}

func (s *clientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	switch {
	case errors.Is(err, io.EOF):
		_ = s.end(nil)
	case err != nil || s.oneReply:
		return s.end(err)
	case !s.answered:
		s.answered = true
		stop(s.quiet)
		s.permit.Detach()
	}
	return err
}

func (s *clientStream) end(err error) error {
	stop(s.quiet)
	s.unwatch()
	return finish(s.permit, err)
}
