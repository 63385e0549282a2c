package panelgrpc_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelgrpc"
)

func TestAServerNeitherTripsNorTimesOutByDefault(t *testing.T) {
	at.Run(t, "default.attempt-timeout = 100ms", func(r *at.Rig) {
		c := guardedServer(r)
		for range 20 {
			c.code(c.call(codes.Internal), codes.Internal)
		}
		c.takes(time.Hour)
		c.Is(c.call(codes.OK), nil)
		r.Totals(panel.Totals{Failures: 20, Successes: 1})
	})
}

func TestAServerShedsAndObeysAForce(t *testing.T) {
	at.Run(t, "b { max-concurrent-calls = 1, call-timeout = 1s }", func(r *at.Rig) {
		c := guardedServer(r)
		stream, err := c.stream(r.Context(), 3, codes.OK)
		r.Pass(time.Minute)
		c.code(c.call(codes.OK), codes.Unavailable)
		c.isHealthy()
		count, err := drain(stream, err)
		c.Is(err, io.EOF)
		at.Equal(r, count, 3)

		r.Breaker().Force(panel.ForceOpen)
		_, err = drain(c.stream(r.Context(), 1, codes.OK))
		c.code(err, codes.Unavailable)
		c.isHealthy()
		r.Totals(panel.Totals{Successes: 1, Shed: 1, Rejected: 1})
	})
}

func TestAServerTripsByItsOwnSettingsButNotByClientsDeadlines(t *testing.T) {
	at.Run(t, "b { max-failures = 2, call-timeout = 2s }", func(r *at.Rig) {
		c := guardedServer(r)
		c.takes(time.Hour)
		for range 5 {
			c.code(c.callWith(r.Within(time.Second), codes.OK), codes.DeadlineExceeded)
		}
		for range 2 {
			at.Equal(r, at.Took(func() { c.code(c.call(codes.OK), codes.DeadlineExceeded) }), 2*time.Second)
		}
		r.State(panel.Open)
		r.Totals(panel.Totals{Ignored: 5, Timeouts: 2})

		r.Pass(10 * time.Second)
		_, err := c.stream(r.Context(), 100, codes.OK)
		c.Is(err, nil)
		r.Pass(5 * time.Second)
		r.State(panel.Closed)
	})
}

func TestAHandlersPanelErrorsGetTheirCodes(t *testing.T) {
	for err, want := range map[error]codes.Code{
		panel.ErrOpen: codes.Unavailable, panel.ErrBulkheadFull: codes.Unavailable, panel.ErrTimeout: codes.DeadlineExceeded, io.EOF: codes.Unknown,
	} {
		at.Run(t, "", func(r *at.Rig) {
			c := guardedServer(r)
			c.service.err = fmt.Errorf("wrapped: %w", err)
			_, err := c.EmptyCall(r.Context(), &pb.Empty{})
			c.code(err, want)
		})
	}
}

func TestClientsCannotMakeIDs(t *testing.T) {
	at.Run(t, "", func(r *at.Rig) {
		c := guardedServer(r, panelgrpc.PerMethod())
		c.Is(c.call(codes.OK), nil)
		for i := range 20 {
			for _, service := range []string{"/grpc.testing.TestService/", "/Other/"} {
				c.code(c.conn.Invoke(r.Context(), fmt.Sprint(service, i), &pb.Empty{}, &pb.Empty{}), codes.Unimplemented)
			}
		}
		r.IDs("b", "b/grpc.testing.TestService/UnaryCall")
	})
}

func TestAPartialAnswerAfterTheTimeoutIsAnError(t *testing.T) {
	for name, test := range map[string]struct {
		work func(context.Context)
		want codes.Code
	}{
		"it waits": {func(ctx context.Context) { <-ctx.Done() }, codes.DeadlineExceeded},
		"it polls": {func(ctx context.Context) {
			for ctx.Err() == nil {
				time.Sleep(7 * time.Millisecond)
			}
		}, codes.DeadlineExceeded},
		"it reads the deadline": {func(ctx context.Context) {
			deadline, _ := ctx.Deadline()
			time.Sleep(time.Until(deadline))
		}, codes.DeadlineExceeded},
		"it never looks": {func(context.Context) { time.Sleep(time.Minute) }, codes.OK},
	} {
		t.Run(name, func(t *testing.T) {
			at.Run(t, "b.call-timeout = 300ms", func(r *at.Rig) {
				handler := func(ctx context.Context, _ any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
					test.work(ctx)
					return &pb.SimpleResponse{}, nil
				}
				c := connect(r, []grpc.ServerOption{grpc.ChainUnaryInterceptor(panelgrpc.UnaryServerInterceptor(r.Panel, at.ID), handler)})
				c.code(c.call(codes.OK), test.want)
				r.Totals(panel.Totals{Timeouts: 1})
			})
		})
	}
}

func TestAFullPanelNeverRefusesAMethod(t *testing.T) {
	for _, guarded := range []func(*at.Rig, ...panelgrpc.Option) client{guardedServer, guardedClient} {
		at.Run(t, "", func(r *at.Rig) {
			r.LimitBreakers(20)
			c := guarded(r, panelgrpc.PerMethod())
			c.Is(c.call(codes.OK), nil)
			r.Flood(at.ID + "/host")
			c.Is(c.call(codes.OK), nil)
			_, err := drain(c.stream(r.Context(), 0, codes.OK))
			c.Is(err, io.EOF)
			at.Equal(r, r.Panel.Breaker("b/grpc.testing.TestService/UnaryCall").Status().Totals.Successes, 2)
		})
	}
}
