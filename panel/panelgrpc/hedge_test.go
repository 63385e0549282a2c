package panelgrpc_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

func TestOnlyMethodsWithNoSideEffectsAreHedged(t *testing.T) {
	for _, c := range []struct {
		method string
		hedge  codes.Code
		code   codes.Code
		want   string
	}{
		{get, codes.OK, codes.OK, "2 [2] [2]"},
		{get, codes.NotFound, codes.NotFound, " [2] [2]"},
		{get, codes.Unavailable, codes.OK, "1 [1] [1]"},
		{charge, codes.OK, codes.OK, "1 [1] [1]"},
	} {
		at.Run(t, "b { hedge-budget = 100%, hedge-delay = 10ms }", func(r *at.Rig) {
			var runs atomic.Int32
			s := connectStore(r, false, func(stream grpc.ServerStream) error {
				run := fmt.Sprint(runs.Add(1))
				_ = stream.SendHeader(metadata.Pairs("run", run))
				if stream.SetTrailer(metadata.Pairs("run", run)); run == "1" {
					_ = at.Sleep(stream.Context(), 500*time.Millisecond)
				} else if c.hedge != codes.OK {
					return status.Error(c.hedge, "as asked")
				}
				return stream.SendMsg(&pb.SimpleResponse{Username: run})
			}, interceptors(r)...)
			var header, trailer metadata.MD
			reply := new(pb.SimpleResponse)
			s.code(s.conn.Invoke(r.Context(), c.method, &pb.Empty{}, reply, grpc.Header(&header), grpc.Trailer(&trailer)), c.code)
			at.Equal(r, fmt.Sprintf("%s %v %v", reply.GetUsername(), header["run"], trailer["run"]), c.want)
			r.Totals(panel.Totals{Successes: 1})
		})
	}
}

func TestACallOverTheRateLimitIsResourceExhausted(t *testing.T) {
	at.Run(t, "b.rate-limit = 1/m", func(r *at.Rig) {
		c := guardedClient(r)
		c.code(c.call(codes.OK), codes.OK)
		c.code(c.call(codes.OK), codes.ResourceExhausted)
		r.Is(c.call(codes.OK), panel.ErrRateLimited)
	})
	at.Run(t, retries+"server { rate-limit = 4/s, rate-burst = 1 }", func(r *at.Rig) {
		s := connectStore(r, true, answers, interceptors(r)...)
		s.code(s.invoke(charge), codes.OK)
		// The server says that the charge did not run, and when to send it again.
		at.Equal(r, at.Took(func() { s.code(s.invoke(charge), codes.OK) }), 250*time.Millisecond)
		at.Equal(r, s.runs.Load(), 2)
	})
}
