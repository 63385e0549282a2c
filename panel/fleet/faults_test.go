package fleet_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

func alone[M member](t *testing.T, members ...M) {
	t.Helper()
	for _, m := range members {
		eventually(t, "it says that it is alone", func() bool {
			s := m.Status()
			return !s.Connected && s.Instances == 1 && strings.Contains(s.Problem, "acting alone")
		})
	}
}

func rolls(t *testing.T, p *process, want string) {
	t.Helper()
	eventually(t, "the view is "+want, func() bool { return p.do("roll", "").Text == want })
}

func spawnInstances(t *testing.T, url string, names ...string) (all []*process) {
	t.Helper()
	for _, name := range names {
		all = append(all, spawn(t, "instance", url, name))
	}
	return all
}

func TestClusterLosesServers(t *testing.T) {
	t.Parallel()
	ports := freePorts(6)
	routes := fmt.Sprintf("nats://127.0.0.1:%s,nats://127.0.0.1:%s,nats://127.0.0.1:%s", ports[3], ports[4], ports[5])
	dirs := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	start := func(i int) *process { return spawn(t, "server", ports[i], dirs[i], ports[3+i], routes) }
	servers := []*process{start(0), start(1), start(2)}
	var all []*process
	for i, s := range servers { // Each is told of one server, and learns of the rest.
		all = append(all, spawn(t, "instance", s.url, fmt.Sprint(i)))
	}
	met(t, 3, all...)
	order(t, all[0], "before", ops.ForceOpen)
	become(t, "before", panel.Open, all...)

	// The server that leads the bucket dies.
	leader := 0
	conn := must(nats.Connect(servers[0].url, nats.Timeout(patience)))
	eventually(t, "the bucket has three replicas", func() bool {
		stream, err := must(jetstream.New(conn)).Stream(t.Context(), "KV_breakerpanel-shop")
		if err != nil {
			return false
		}
		for i := range servers {
			if info := stream.CachedInfo(); info.Config.Replicas == 3 && info.Cluster.Leader == "server-"+ports[3+i] {
				leader = i
				return true
			}
		}
		return false
	})
	conn.Close()
	servers[leader].kill()
	all[0].do("fail", "db")
	all[1].do("fail", "db")
	become(t, "db", panel.Open, all...)
	order(t, all[leader], "during", ops.ForceOpen)
	become(t, "during", panel.Open, all...)

	// With a second one gone JetStream stops, but orders still reach the living.
	second, last := (leader+1)%3, (leader+2)%3
	servers[second].kill()
	eventually(t, "it says that the release is not stored", func() bool {
		err := all[last].control("before", ops.Release)
		return err != nil && strings.Contains(err.Error(), "not stored") && are("before", panel.Closed, all...)()
	})
	stay(t, "during", panel.Open, all...)

	start(leader)
	start(second)
	met(t, 3, all...)
	// An order that was not stored lives only in the instances, until one writes it back.
	store := must(jetstream.New(outsider(t, servers[last].url)))
	eventually(t, "the release is stored", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		kv, err := store.KeyValue(ctx, "breakerpanel-shop")
		if err != nil {
			return false
		}
		entry, err := kv.Get(ctx, "id-"+base64.RawURLEncoding.EncodeToString([]byte("before")))
		return err == nil && strings.Contains(string(entry.Value()), string(ops.Release))
	})
	for _, p := range all {
		p.kill()
	}
	late := spawn(t, "instance", servers[last].url, "late")
	become(t, "during", panel.Open, late)
	become(t, "before", panel.Closed, late)
}

func TestServerComesLateDiesAndLosesItsStore(t *testing.T) {
	t.Parallel()
	wire, dir := newProxy(t, ""), t.TempDir()
	start := func(dir string) *process {
		s := spawn(t, "server", "-1", dir)
		wire.leadTo(s.url)
		return s
	}
	all := spawnInstances(t, wire.url, "a", "b", "c")
	alone(t, all...)
	for _, p := range all[:2] {
		if got := p.do("fail", "early"); got.State != panel.Open || got.Text != errDown.Error() {
			t.Fatalf("alone, a failure gave %+v", got)
		}
	}
	server := start(dir)
	become(t, "early", panel.Open, all[2])
	order(t, all[0], "db", ops.ForceOpen)
	become(t, "db", panel.Open, all...)

	server.kill()
	alone(t, all...)
	wantError(t, all[0].control("refused", ops.ForceOpen), "no other was told")
	become(t, "refused", panel.Open, all[0])
	rolls(t, all[0], "a b? c?")
	stay(t, "db", panel.Open, all...)

	// The store outlives every instance.
	all[1].kill()
	all[2].kill()
	all[0].kill()
	server = start(dir)
	d := spawn(t, "instance", wire.url, "d")
	become(t, "db", panel.Open, d)

	// And an instance outlives the store.
	server.kill()
	start(t.TempDir())
	e := spawn(t, "instance", wire.url, "e")
	become(t, "db", panel.Open, e)
	stay(t, "db", panel.Open, d, e)
}

func TestInstancesAreKilledAndRestarted(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all := spawnInstances(t, url, "a", "b", "c")
	met(t, 3, all...)
	a, b, c := all[0], all[1], all[2]

	// One sick instance does not second itself by crashing.
	a.do("fail", "db")
	stay(t, "db", panel.Closed, b, c)
	a.kill()
	a = spawn(t, "instance", url, "a")
	a.do("fail", "db")
	stay(t, "db", panel.Closed, b, c)
	rolls(t, c, "a b c")

	// Its vote expires with it.
	a.kill()
	met(t, 2, b, c)
	rolls(t, c, "a? b c")
	b.do("fail", "db")
	stay(t, "db", panel.Closed, c)

	order(t, b, "forced", ops.ForceOpen)
	a = spawn(t, "instance", url, "a")
	become(t, "forced", panel.Open, a)
	a.do("fail", "db")
	become(t, "db", panel.Open, c)
}

func TestOneInstanceIsCutOff(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	wire := newProxy(t, url)
	all := spawnInstances(t, url, "a", "b")
	cut := spawn(t, "instance", wire.url, "cut")
	met(t, 3, all[0], all[1], cut)
	order(t, all[0], "held", ops.ForceOpen)
	become(t, "held", panel.Open, cut)

	wire.freeze(true)
	wantError(t, all[0].control("tripped", ops.Trip), "no confirmation came from cut")
	wantError(t, cut.control("refused", ops.ForceOpen), "no other was told")
	alone(t, cut)
	order(t, all[0], "held", ops.Release)
	order(t, all[0], "missed", ops.ForceOpen)
	all[0].do("fail", "db")
	all[1].do("fail", "db")
	rolls(t, all[0], "a b cut?")
	if got := cut.do("succeed", "db"); got.Text != "" || cut.state("held") != panel.Open {
		t.Fatalf("cut off, a call gave %+v and the force is %v", got, cut.state("held"))
	}

	wire.freeze(false)
	become(t, "held", panel.Closed, cut)
	become(t, "missed", panel.Open, cut)
	become(t, "db", panel.Open, cut)
	rolls(t, all[0], "a b cut")
	stay(t, "refused", panel.Closed, all...) // What was said to have failed does not happen later.
}

func TestLostStoreDoesNotUndoARelease(t *testing.T) {
	t.Parallel()
	old, fresh := serve(t).URL(), serve(t).URL()
	wireA, wireB := newProxy(t, old), newProxy(t, old)
	a, b := join(t, wireA.url, "a", ""), join(t, wireB.url, "b", "")
	met(t, 2, a, b)
	order(t, a, "db", ops.ForceOpen)
	become(t, "db", panel.Open, b)
	wireB.leadTo("")
	order(t, a, "db", ops.Release)

	kv := bucket(t, fresh)
	wireB.leadTo(fresh)
	eventually(t, "the stale force is put back", stores(t, kv, "force-open"))
	wireA.leadTo(fresh)
	become(t, "db", panel.Closed, b)
	stay(t, "db", panel.Closed, a, b)
}

func TestFirstBackDoNotTakeThemselvesForTheFleet(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	early, tardy := newProxy(t, ""), newProxy(t, url)
	tardy.freeze(true)
	var all []*instance
	for _, wire := range []*proxy{early, early, early, tardy, tardy} {
		all = append(all, join(t, wire.url, "", ""))
	}
	callAll("db", nil, all...)
	callAll("db", errDown, all[:2]...)
	for _, in := range all[:3] { // Status says the same before the first attempt to connect.
		eventually(t, "it has found NATS away", func() bool { return strings.Contains(in.log.String(), "acting alone") })
	}
	early.leadTo(url)
	eventually(t, "the third is back", func() bool { return all[2].Status().Instances > 1 })
	tardy.freeze(false)
	met(t, 5, all...)
	throughout(t, 2*aWhile, "two of five open nothing", are("db", panel.Closed, all[2:]...))
}
