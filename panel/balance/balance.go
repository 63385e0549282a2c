// Package balance says where the backends of a dependency are, for
// panelhttp.BalancedTransport. A gRPC client has them from its own resolver: see
// panelgrpc.WithBalancer.
//
// Each backend has a breaker, named id/host:port, under one for the whole
// dependency. A backend that fails, hangs or is slow gets few calls until it recovers.
package balance

import (
	"context"
	"math"
	"slices"
	"time"
)

// Source looks up the backends, each as host:port. Any function of this form will
// do, such as one that asks a service registry.
//
// The first request waits for its answer. Once that is older than validFor, or 5 s
// if validFor is 0, the next request has it renewed in the background. After an
// error, an empty answer or a malformed address, the last good answer stands. While no
// backend accepts a connection, it is asked as often as once a second.
// ctx ends after 10 s, or when the panel closes.
type Source func(ctx context.Context) (addresses []string, validFor time.Duration, err error)

// Static is a fixed list of backends, each as host:port.
func Static(addresses ...string) Source {
	addresses = slices.Clone(addresses)
	return func(context.Context) ([]string, time.Duration, error) { return addresses, math.MaxInt64, nil }
}
