// Package panelredis puts breakers in the clients of go-redis.
//
// Each command or pipeline is one call, with all of the client's own retries:
// call-timeout bounds it, even on a frozen server, and this package never repeats
// it. Blocking commands may be refused but have no timeout. Subscriptions do not go
// through the breaker.
//
// Errors that show a server in trouble are failures. A cache miss and the replies
// that a command earned, such as WRONGTYPE, are successes.
//
// The constructors take and return go-redis's own types. They switch on
// ContextTimeoutEnabled in a copy of the options, since no timeout holds without it.
package panelredis

import (
	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// NewClient is redis.NewClient with the breaker id.
func NewClient(p *panel.Panel, id string, options *redis.Options) *redis.Client {
	own := *options
	own.ContextTimeoutEnabled = true
	return guard(p, id, redis.NewClient(&own), options.ContextTimeoutEnabled)
}

// NewFailoverClient is redis.NewFailoverClient with the breaker id, which stands
// for whichever server Sentinel names.
func NewFailoverClient(p *panel.Panel, id string, options *redis.FailoverOptions) *redis.Client {
	own := *options
	own.ContextTimeoutEnabled = true
	return guard(p, id, redis.NewFailoverClient(&own), options.ContextTimeoutEnabled)
}

// NewClusterClient is redis.NewClusterClient with a breaker for each node, named
// id/host:port. Settings for id apply to them all.
func NewClusterClient(p *panel.Panel, id string, options *redis.ClusterOptions) *redis.ClusterClient {
	own := *options
	own.ContextTimeoutEnabled = true
	return guard(p, id, redis.NewClusterClient(&own), options.ContextTimeoutEnabled)
}

// NewUniversalClient is redis.NewUniversalClient, with the breakers that the other
// constructors give to each kind of client.
func NewUniversalClient(p *panel.Panel, id string, options *redis.UniversalOptions) redis.UniversalClient {
	own := *options
	own.ContextTimeoutEnabled = true
	return guard(p, id, redis.NewUniversalClient(&own), options.ContextTimeoutEnabled)
}

// guard adds the hooks to a new client. heedsDeadlines is the user's own ContextTimeoutEnabled.
func guard[C redis.UniversalClient](p *panel.Panel, id string, client C, heedsDeadlines bool) C {
	cluster, ok := any(client).(*redis.ClusterClient)
	if !ok {
		client.AddHook(&hook{breaker: adapter.Pin(p.Breaker(id)), heedsDeadlines: heedsDeadlines})
		return client
	}
	cluster.AddHook(&clusterHook{client: cluster, readsReplicas: cluster.Options().ReadOnly})
	forEachNewNode(cluster, func(node *redis.Client) {
		node.AddHook(&hook{breaker: p.Breaker(id + "/" + node.Options().Addr), heedsDeadlines: heedsDeadlines, inCluster: true})
	})
	return client
}

// forEachNewNode has prepare called before anything uses the node. Under RouteByLatency,
// older clients start a goroutine that pings it ahead of OnNewNode.
func forEachNewNode(cluster *redis.ClusterClient, prepare func(*redis.Client)) {
	options := cluster.Options()
	if !options.RouteByLatency {
		cluster.OnNewNode(prepare)
		return
	}
	newNode := options.NewClient
	options.NewClient = func(o *redis.Options) *redis.Client {
		node := newNode(o)
		prepare(node)
		return node
	}
}
