package panelgrpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// StreamClientInterceptor opens each stream through the breaker id.
//
// call-timeout bounds the opening and never cuts off a stream. A stream is
// judged by its first message or its status, whichever comes first, and then
// gives back its bulkhead slot. One that is quiet for all of call-timeout is
// ignored. Streams are not retried.
func StreamClientInterceptor(p *panel.Panel, id string, opts ...Option) grpc.StreamClientInterceptor {
	breakers := newBreakers(p.Breaker, id, opts)
	return func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		if isHealthCheck(method) {
			return open(ctx, desc, cc, method, opts...)
		}
		call, err := adapter.Begin(ctx, breakers.of(method), adapter.InParts)
		if err != nil {
			return nil, panelError{err}
		}
		opts = append(slices.Clip(opts), grpc.OnFinish(func(error) {
			// A caller may end a stream by closing its connection alone.
			if cc.GetState() == connectivity.Shutdown {
				_ = call.End(adapter.Ignored, nil)
			}
		}))
		var next grpc.ClientStream
		err = call.Try(func(ctx context.Context) (a adapter.Attempt) {
			next, a.Err = open(ctx, desc, cc, method, opts...)
			return a
		})
		if err != nil {
			return nil, finish(call, err)
		}
		return &clientStream{
			ClientStream: next, call: call, oneReply: !desc.ServerStreams,
			quiet: liftTimeout(call, call.Release),
			// A caller may end a stream by its context alone.
			unwatch: context.AfterFunc(ctx, func() { _ = call.End(adapter.Failure, ctx.Err()) }),
		}, nil
	}
}

// liftTimeout takes a stream's timeout away, and returns a timer, or nil, that
// judges the stream if it stays quiet and then calls after.
//
// Quiet says nothing of health, unless the stream is a probe: a circuit that
// only quiet streams use would never close. That must not wait for probe-timeout.
func liftTimeout(call *adapter.Call, after func()) *time.Timer {
	const longestProbe = time.Second
	bounded := call.Timeout() > 0
	call.Lift()
	verdict, wait := adapter.Ignored, call.Timeout()
	switch {
	case call.IsProbe() && bounded:
		verdict, wait = adapter.Success, min(wait/2, longestProbe)
	case call.IsProbe():
		verdict, wait = adapter.Success, longestProbe
	case !bounded:
		return nil
	}
	return time.AfterFunc(wait, func() {
		call.Report(verdict, nil)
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
	call     *adapter.Call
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
		s.call.Report(adapter.Success, nil)
		s.call.Release()
	}
	return err
}

func (s *clientStream) end(err error) error {
	stop(s.quiet)
	s.unwatch()
	return finish(s.call, err)
}
