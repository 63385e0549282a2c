package panelgrpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/stream"
)

// StreamClientInterceptor opens each stream through the breaker id.
//
// call-timeout bounds the opening, and only a written idle-timeout cuts off an
// open stream. A stream gives back its bulkhead slot at its first message. It is
// judged by its status, or is a success once it has lasted three seconds from
// then. One that is quiet for all of call-timeout is ignored, unless it has only
// one reply to wait for. Streams are not retried.
func StreamClientInterceptor(p *panel.Panel, id string, opts ...Option) grpc.StreamClientInterceptor {
	breakers := newBreakers(p.Breaker, id, opts)
	return func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		if isHealthCheck(method) {
			return open(ctx, desc, cc, method, opts...)
		}
		s := &clientStream{conn: cc, oneReply: !desc.ServerStreams}
		if err := s.call.Begin(forBalancer(ctx, p, id, method, streaming), breakers.ofCall(method, opts), adapter.InParts); err != nil {
			return nil, finished(opts, panelError{err})
		}
		opts = append(slices.Clip(opts), grpc.OnFinish(func(error) { s.endIfClosed() }))
		err := s.call.Once(func(ctx context.Context) (err error) {
			s.ClientStream, err = open(ctx, desc, cc, method, opts...)
			return err
		})
		if err != nil {
			return nil, finish(&s.call, classify(err), err)
		}
		if s.watch = stream.New(&s.call); s.oneReply {
			s.watch.AwaitsReply(ctx, s.call.Release)
		} else {
			s.watch.Opened(s.call.Release)
		}
		s.call.Pause()
		// A caller may end a stream by its context alone.
		s.unwatch = context.AfterFunc(ctx, func() {
			s.watch.Stop()
			_ = s.call.End(adapter.Failure, ctx.Err())
		})
		s.opened.Store(true)
		s.endIfClosed()
		return s, nil
	}
}

// clientStream keeps its call paused unless its caller is waiting for the server.
type clientStream struct {
	grpc.ClientStream
	call     adapter.Call
	conn     *grpc.ClientConn
	watch    *stream.Watch
	unwatch  func() bool
	opened   atomic.Bool // the fields above are set
	oneReply bool
	answered bool

	mu      sync.Mutex // protects waiting, and orders the call's pauses
	waiting int        // how many of SendMsg, RecvMsg and Header have not returned
}

// endIfClosed is for a caller that ends a stream by closing its connection alone.
func (s *clientStream) endIfClosed() {
	if s.opened.Load() && s.conn != nil && s.conn.GetState() == connectivity.Shutdown {
		_ = s.end(grpc.ErrClientConnClosing) //nolint:staticcheck // It is the status that gRPC gives such a stream.
	}
}

// wait adds to the number of methods that wait for the server.
func (s *clientStream) wait(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting += change; s.waiting == 0 {
		s.call.Pause()
	} else {
		_ = s.call.Resume() // gRPC watches the context.
	}
}

func (s *clientStream) Header() (metadata.MD, error) {
	s.wait(+1)
	defer s.wait(-1)
	return s.ClientStream.Header()
}

func (s *clientStream) SendMsg(m any) error {
	s.wait(+1)
	defer s.wait(-1)
	err := s.ClientStream.SendMsg(m)
	if err == nil && s.oneReply {
		s.call.Progress() // An upload shows no other progress, and its caller may be waiting for the reply meanwhile.
	}
	if err == nil || errors.Is(err, io.EOF) { // After io.EOF, RecvMsg has the status.
		return err
	}
	return s.end(err)
}

func (s *clientStream) RecvMsg(m any) error {
	s.wait(+1)
	defer s.wait(-1)
	err := s.ClientStream.RecvMsg(m)
	switch {
	case errors.Is(err, io.EOF):
		_ = s.end(nil)
		return err
	case err != nil || s.oneReply:
		return s.end(err)
	case !s.answered:
		s.answered = true
		s.watch.Began()
		s.call.Release()
	}
	s.call.Progress()
	s.watch.Alive()
	return nil
}

func (s *clientStream) end(err error) error {
	s.watch.Stop()
	s.unwatch()
	return finish(&s.call, classify(err), err)
}
