// Package panelgrpc puts breakers in gRPC clients and servers, as interceptors.
//
// Unavailable, DeadlineExceeded, ResourceExhausted, Internal, DataLoss and
// Unknown are failures. Other codes are the caller's fault, and successes.
// Health checks are neither blocked nor counted.
package panelgrpc

import (
	"slices"

	"google.golang.org/grpc"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/pinned"
)

// Option configures an interceptor.
type Option func(*breakers)

// PerMethod gives each method a breaker, named id/service/method. Settings for
// id or id/service apply to all below them.
func PerMethod() Option { return func(b *breakers) { b.perMethod = true } }

// breakers finds the breaker for a method.
type breakers struct {
	id        string
	get       func(id string) *panel.Breaker
	perMethod bool
	shared    *panel.Breaker
	methods   *pinned.Breakers
}

// anyMethod stands for the methods that share the breaker id.
const anyMethod = ""

func newBreakers(get func(id string) *panel.Breaker, id string, opts []Option) *breakers {
	b := &breakers{id: id, get: get}
	for _, opt := range opts {
		opt(b)
	}
	if b.perMethod {
		b.methods = pinned.New(b.find)
	} else {
		b.shared = adapter.Pin(get(id))
	}
	return b
}

func (b *breakers) find(method string) *panel.Breaker {
	if method == anyMethod {
		return b.get(b.id)
	}
	return b.get(b.id + "/" + methodName(method))
}

// of is for a method that is written in the program.
func (b *breakers) of(method string) *panel.Breaker {
	if !b.perMethod {
		return b.shared
	}
	return b.methods.Of(method)
}

// ofCall is for a client. Generated code marks its methods as static; a proxy
// passes on whatever names it is sent.
func (b *breakers) ofCall(method string, opts []grpc.CallOption) *panel.Breaker {
	if !b.perMethod || slices.ContainsFunc(opts, is[grpc.StaticMethodCallOption]) {
		return b.of(method)
	}
	return b.find(method)
}

func is[T grpc.CallOption](opt grpc.CallOption) bool {
	_, ok := opt.(T)
	return ok
}
