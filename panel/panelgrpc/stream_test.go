package panelgrpc_test

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

func TestALongStreamIsNotCutOffAndHoldsNoSlot(t *testing.T) {
	at.Run(t, "b { max-concurrent-calls = 1, attempt-timeout = 100ms }", func(r *at.Rig) {
		c := guardedClient(r)
		stream, err := c.stream(r.Context(), 5, codes.Unavailable)
		c.Is(err, nil)
		_, err = stream.Recv()
		c.Is(err, nil)
		c.Is(c.call(codes.OK), nil)
		count, err := drain(stream, nil)
		at.Equal(r, count, 4)
		c.code(err, codes.Unavailable)
		r.Totals(panel.Totals{Successes: 2})
	})
}

func TestStreamsThatFailAtOnceOpenTheCircuit(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		for _, code := range []codes.Code{codes.NotFound, codes.Unavailable, codes.Unavailable, codes.Unavailable} {
			_, err := drain(c.stream(r.Context(), 0, code))
			c.code(err, code)
		}
		r.State(panel.Open)
		r.Pass(10 * time.Second)
		_, _ = drain(c.stream(r.Context(), 0, codes.Unavailable))
		r.State(panel.Open)
		r.Totals(panel.Totals{Successes: 1, Failures: 4})
	})
}

func TestAQuietStreamIsIgnoredButClosesTheCircuitAsAProbe(t *testing.T) {
	at.Run(t, "b.max-concurrent-calls = 1", func(r *at.Rig) {
		c := guardedClient(r)
		c.takes(time.Hour)
		for _, want := range []panel.Totals{{Ignored: 1}, {Ignored: 1, Successes: 1}} {
			stream, err := c.stream(r.Context(), 0, codes.OK)
			r.Pass(time.Second)
			r.Totals(want)
			r.State(panel.Closed)
			_, err = drain(stream, err)
			c.Is(err, io.EOF)
			r.Breaker().Trip()
			r.Pass(10 * time.Second)
		}
	})
}

func TestAStreamEndedByItsContextAloneFreesItsSlot(t *testing.T) {
	for _, settings := range []string{"b.call-timeout = off", "b.max-concurrent-calls = 1"} {
		at.Run(t, settings, func(r *at.Rig) {
			_, err := guardedClient(r).stream(r.CancelledAfter(time.Millisecond), 1, codes.OK)
			r.Is(err, nil)
			r.Pass(10 * time.Millisecond)
			r.Totals(panel.Totals{Ignored: 1})
		})
	}
}

func TestAStreamEndedByClosingItsConnectionFreesItsSlot(t *testing.T) {
	at.Run(t, "b { call-timeout = off, max-concurrent-calls = 1 }", func(r *at.Rig) {
		c := guardedClient(r)
		_, err := c.StreamingInputCall(r.Context())
		r.Is(err, nil)
		r.Is(c.conn.Close(), nil)
		r.Pass(0)
		r.Totals(panel.Totals{Ignored: 1})
	})
}

func TestAStreamsDeadlineIsNeverTakenForACancel(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		for range 200 { // The deadline reaches gRPC and the permit in either order.
			_, err := drain(c.stream(r.Within(time.Second), 1, codes.OK))
			c.code(err, codes.DeadlineExceeded)
		}
	})
}

func TestAnUploadEndsWithItsReply(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		stream, err := guardedClient(r).StreamingInputCall(r.Context())
		r.Is(err, nil)
		r.Is(stream.Send(&pb.StreamingInputCallRequest{}), nil)
		reply, err := stream.CloseAndRecv()
		r.Is(err, nil)
		at.Equal(r, reply.GetAggregatedPayloadSize(), 1)
		r.Totals(panel.Totals{Successes: 1})
	})
}

func TestUploadsThatFailLateOpenTheCircuit(t *testing.T) {
	for want, wait := range map[codes.Code]time.Duration{codes.Unavailable: 20 * time.Second, codes.DeadlineExceeded: time.Hour} {
		at.Run(t, "b { call-timeout = auto, reset-timeout = auto }", func(r *at.Rig) {
			code := codes.Unavailable
			s := connectStore(r, false, func(stream grpc.ServerStream) error {
				if code == codes.OK {
					return stream.SendMsg(&pb.Empty{})
				}
				_ = at.Sleep(stream.Context(), wait)
				return status.Error(want, "")
			}, interceptors(r)...)
			upload := func() error {
				stream, err := s.conn.NewStream(r.Within(30*time.Second), &grpc.StreamDesc{ClientStreams: true}, charge)
				r.Is(err, nil)
				r.Is(stream.CloseSend(), nil)
				return stream.RecvMsg(&pb.Empty{})
			}
			for range 3 {
				s.code(upload(), want)
			}
			r.Pass(10 * time.Second)
			s.code(upload(), want) // a probe
			r.Pass(10 * time.Second)
			r.State(panel.Open)
			at.Equal(r, r.Breaker().Status().Totals.Successes, 0)

			code = codes.OK
			r.Is(upload(), nil)
			r.State(panel.Closed)
		})
	}
}

func TestOpeningAStreamTimesOut(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		c.server.Stop()
		_, err := c.StreamingInputCall(context.Background(), grpc.WaitForReady(true))
		c.Is(err, panel.ErrTimeout)
		at.Equal(r, status.Code(err), codes.DeadlineExceeded)
		r.Totals(panel.Totals{Timeouts: 1})
	})
}

func TestStreamsThatBreakAfterTheirFirstMessageOpenTheCircuit(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		s := connectStore(r, false, func(stream grpc.ServerStream) error {
			_ = stream.SendMsg(&pb.Empty{})
			time.Sleep(200 * time.Millisecond)
			return status.Error(codes.Unavailable, "")
		}, interceptors(r)...)
		for range 3 {
			s.code(s.listen(r.Context()), codes.Unavailable)
		}
		r.State(panel.Open)
		r.Pass(10 * time.Second)
		s.code(s.listen(r.Context()), codes.Unavailable)
		r.State(panel.Open)
		r.Totals(panel.Totals{Failures: 4})
	})
}

func TestAHealthyStreamIsASuccessWhenItsCallerLeaves(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedClient(r)
		for range 10 {
			_, _ = drain(c.stream(r.Within(time.Second), 5, codes.OK))
			_, _ = drain(c.stream(r.CancelledAfter(time.Second), 5, codes.OK))
		}
		r.Pass(0)
		r.Totals(panel.Totals{Successes: 20})
	})
}

func TestByDefaultNoStreamIsCutOff(t *testing.T) {
	at.Run(t, "b { call-timeout = auto, max-concurrent-calls = 1 }", func(r *at.Rig) {
		c := guardedClient(r)
		c.takes(time.Hour)
		count, err := drain(c.stream(r.Context(), 3, codes.OK))
		c.Is(err, io.EOF)
		at.Equal(r, count, 3)
		_, err = drain(c.stream(r.Context(), 0, codes.OK))
		c.Is(err, io.EOF)
		_, err = drain(c.stream(r.Within(time.Minute), 0, codes.OK))
		c.code(err, codes.DeadlineExceeded)
		c.uploadsSlowly()
		r.Pass(0)
		r.Totals(panel.Totals{Successes: 2, Ignored: 2})
	})
}

// uploadsSlowly sends a message each minute.
func (c client) uploadsSlowly() {
	stream, err := c.StreamingInputCall(c.Context())
	c.Is(err, nil)
	for range 5 {
		c.Is(stream.Send(&pb.StreamingInputCallRequest{}), nil)
		c.Pass(time.Minute)
	}
	reply, err := stream.CloseAndRecv()
	c.Is(err, nil)
	at.Equal(c, reply.GetAggregatedPayloadSize(), 5)
}

func TestIdleTimeoutEndsAStreamThatStalls(t *testing.T) {
	at.Run(t, "b { call-timeout = auto, idle-timeout = 20s }", func(r *at.Rig) {
		c := guardedClient(r)
		c.takes(time.Hour)
		for messages := range 2 {
			var err error
			took := at.Took(func() { _, err = drain(c.stream(r.Context(), messages, codes.OK)) })
			c.Is(err, panel.ErrTimeout)
			c.code(err, codes.DeadlineExceeded)
			at.Equal(r, took.Truncate(time.Second), 20*time.Second)
			at.Equal(r, strings.Contains(err.Error(), `"b" timed out (idle-timeout = 20s)`), true)
		}
		r.Totals(panel.Totals{Timeouts: 2})

		// The caller's time is not the server's.
		c.uploadsSlowly()
		c.takes(0)
		stream, err := c.stream(r.Context(), 3, codes.OK)
		r.Pass(time.Hour)
		_, err = drain(stream, err)
		c.Is(err, io.EOF)
	})
}
