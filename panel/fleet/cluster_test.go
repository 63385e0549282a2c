package fleet_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// cluster is up to three servers, each in a process of its own.
type cluster struct {
	t                       *testing.T
	ports, routePorts, dirs []string
	servers                 [3]*process
}

func newCluster(t *testing.T, size int) *cluster {
	c := &cluster{t: t, ports: freePorts(3), routePorts: freePorts(3), dirs: []string{t.TempDir(), t.TempDir(), t.TempDir()}}
	for i := range size {
		c.start(i)
	}
	return c
}

// start also restarts a server, with its store.
func (c *cluster) start(i int) {
	var routes []string
	for _, port := range c.routePorts[:2] { // The third is learnt of when it comes.
		routes = append(routes, "nats://127.0.0.1:"+port)
	}
	c.servers[i] = spawn(c.t, "server", c.ports[i], c.dirs[i], c.routePorts[i], strings.Join(routes, ","))
}

func (c *cluster) url(i int) string { return c.servers[i%3].url }

// await asks the bucket's stream until holds is true of it.
func (c *cluster) await(what string, holds func(context.Context, jetstream.Stream) bool) {
	c.t.Helper()
	conn := outsider(c.t, c.url(0))
	defer conn.Close()
	eventually(c.t, what, func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		stream, err := must(jetstream.New(conn)).Stream(ctx, "KV_breakerpanel-shop")
		return err == nil && holds(ctx, stream)
	})
}

// leader returns the server that leads the bucket, once all three replicas are current.
func (c *cluster) leader() (leader int) {
	c.t.Helper()
	c.await("the bucket has three replicas", func(_ context.Context, stream jetstream.Stream) bool {
		group := stream.CachedInfo().Cluster
		leader = slices.Index(c.routePorts, strings.TrimPrefix(group.Leader, "server-"))
		return leader >= 0 && len(group.Replicas) == 2 && group.Replicas[0].Current && group.Replicas[1].Current
	})
	return leader
}

// gather joins an instance through each server. Each learns of the other servers.
func (c *cluster) gather() (all []*instance) {
	for i := range c.servers {
		all = append(all, join(c.t, c.url(i), fmt.Sprint(i), ""))
	}
	met(c.t, 3, all...)
	return all
}

func TestNewcomersAreNotMisledByARestartedServer(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	first := gather(t, c.url(0), 1, "")[0]
	order(t, first, "released", ops.ForceOpen)
	order(t, first, "db", ops.ForceOpen)
	c.leader()
	kv := bucket(t, c.url(0))

	c.servers[2].stop()
	order(t, first, "released", ops.Release)
	order(t, first, "forced", ops.ForceOpen)
	first.Close()
	eventually(t, "the key is deleted", func() bool { return kv.Delete(t.Context(), dbKey) == nil })

	c.start(2)
	var all []*instance
	for i := range 20 {
		all = append(all, join(t, c.url(i), fmt.Sprint(i), ""))
	}
	for _, in := range all {
		is(t, "forced", panel.Open, caughtUp(t, in))
		for _, id := range []string{"released", "db"} {
			if _, made := in.panel.Lookup(id); made {
				t.Errorf("it obeyed the force that %q once had", id)
			}
		}
	}
}

func TestClusterLosesTheLeader(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	all, leader := c.gather(), c.leader()
	c.servers[leader].kill()
	callAll("db", errDown, all[:2]...)
	become(t, "db", panel.Open, all...)
	order(t, all[leader], "during", ops.ForceOpen)
	become(t, "during", panel.Open, all...)

	for _, in := range all {
		in.Close()
	}
	c.start(leader)
	is(t, "during", panel.Open, caughtUp(t, join(t, c.url(leader), "late", "")))
}

func TestClusterLosesServers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	all := c.gather()
	order(t, all[0], "db", ops.ForceOpen)
	order(t, all[0], "held", ops.ForceOpen)
	become(t, "held", panel.Open, all...)

	// With two gone JetStream stops, but orders still reach the living.
	c.servers[1].kill()
	c.servers[2].kill()
	eventually(t, "it says that the release is not stored", func() bool {
		err := all[0].control("db", ops.Release)
		return err != nil && strings.Contains(err.Error(), "not stored") && are("db", panel.Closed, all...)()
	})
	is(t, "held", panel.Open, all...)

	// An order that was not stored lives only in the instances, until one writes it back.
	c.start(1)
	c.start(2)
	c.await("the release is stored", func(ctx context.Context, stream jetstream.Stream) bool {
		m, err := stream.GetLastMsgForSubject(ctx, "$KV.breakerpanel-shop."+dbKey)
		return err == nil && strings.Contains(string(m.Data), string(ops.Release))
	})
	for _, in := range all {
		in.Close()
	}
	late := caughtUp(t, join(t, c.url(0), "late", ""))
	is(t, "held", panel.Open, late)
	is(t, "db", panel.Closed, late)
}

func TestClusterOfTwoStoresForcesAndGrows(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	order(t, gather(t, c.url(0), 1, "")[0], "db", ops.ForceOpen)
	is(t, "db", panel.Open, caughtUp(t, join(t, c.url(1), "second", "")))
	c.start(2)
	join(t, c.url(2), "third", "")
	c.leader()
}
