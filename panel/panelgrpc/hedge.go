package panelgrpc

import (
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// hedgedAttempt keeps its results apart, since another attempt may be running.
type hedgedAttempt struct {
	attempt
	header metadata.MD
	reply  proto.Message
}

// hedge makes the attempts of a call that only reads, and gives the caller the winner's results.
func hedge(call *adapter.Call, method string, reply proto.Message, opts []grpc.CallOption, invoke func(context.Context, any, []grpc.CallOption) error) error {
	shared := slices.DeleteFunc(slices.Clone(opts), func(opt grpc.CallOption) bool {
		return is[grpc.HeaderCallOption](opt) || is[grpc.TrailerCallOption](opt) || is[grpc.PeerCallOption](opt)
	})
	replyType := reply.ProtoReflect().Type()
	var begun atomic.Bool
	winner, err := adapter.Hedge(call, func(ctx context.Context) (*hedgedAttempt, adapter.Attempt) {
		a := &hedgedAttempt{reply: reply} // The first usually wins, and its reply then needs no copy.
		if begun.Swap(true) {
			a.reply = replyType.New().Interface()
		}
		return a, a.judge(method, invoke(ctx, a.reply, append(a.listen(shared), grpc.Header(&a.header))))
	}, func(*hedgedAttempt) {})
	if winner.reply != reply {
		proto.Reset(reply)
		proto.Merge(reply, winner.reply)
	}
	if !winner.mayHaveBeenSent() {
		return err
	}
	for _, opt := range opts {
		switch opt := opt.(type) {
		case grpc.HeaderCallOption:
			*opt.HeaderAddr = winner.header
		case grpc.TrailerCallOption:
			*opt.TrailerAddr = winner.trailer
		case grpc.PeerCallOption:
			*opt.PeerAddr = winner.peer
		}
	}
	return err
}
