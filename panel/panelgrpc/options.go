// Package panelgrpc puts breakers in gRPC clients and servers, as interceptors.
//
// Unavailable, DeadlineExceeded, ResourceExhausted, Internal, DataLoss and
// Unknown are failures. Other codes are the caller's fault, and successes.
// Health checks are neither blocked nor counted.
package panelgrpc

import (
	"strings"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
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
}

func newBreakers(get func(id string) *panel.Breaker, id string, opts []Option) *breakers {
	b := &breakers{id: id, get: get}
	for _, opt := range opts {
		opt(b)
	}
	if !b.perMethod {
		b.shared = adapter.Pin(get(id))
	}
	return b
}

func (b *breakers) of(method string) *panel.Breaker {
	if !b.perMethod {
		return b.shared
	}
	return b.get(b.id + "/" + strings.TrimPrefix(method, "/"))
}

func isHealthCheck(method string) bool {
	return strings.HasPrefix(strings.TrimPrefix(method, "/"), "grpc.health.v1.Health/")
}
