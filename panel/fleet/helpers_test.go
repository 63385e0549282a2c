package fleet_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/natsembed"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

var errDown = errors.New("down")

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		play(role, os.Args[1:])
		return
	}
	// They mostly wait, so more can run at once than there are CPUs.
	_ = flag.Set("test.parallel", "12")
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// serve starts a server in this process.
func serve(t *testing.T, changes ...func(*server.Options)) *natsembed.Server {
	t.Helper()
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir()}
	for _, change := range changes {
		change(options)
	}
	s, err := natsembed.StartWith(options)
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

// outsider is a plain client of the server.
func outsider(t *testing.T, url string) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(url, nats.Timeout(timeout))
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func bucket(t *testing.T, url string) jetstream.KeyValue {
	t.Helper()
	js := must(jetstream.New(outsider(t, url)))
	kv, err := js.KeyValue(t.Context(), "breakerpanel-shop")
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		kv, err = js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "breakerpanel-shop"})
	}
	check(t, err)
	return kv
}

// overhear returns the messages of a subject from now on.
func overhear(t *testing.T, url, subject string) *nats.Subscription {
	t.Helper()
	conn := outsider(t, url)
	messages := must(conn.SubscribeSync(subject))
	check(t, conn.FlushTimeout(timeout))
	return messages
}

// instance is a member in this process.
type instance struct {
	*fleet.Fleet
	panel *panel.Panel
	base  string
	log   logBuffer
}

func newInstance(url, name, more string) (*instance, error) {
	in := &instance{base: fmt.Sprintf(`
		circuit-breaker.default { max-failures = 1, reset-timeout = 1h }
		circuit-breaker.barrier.fleet-quorum = 1%%
		breaker-panel.fleet { url = %q, name = shop, instance = %q }
	`, url, name)}
	logger := slog.New(slog.NewTextHandler(&in.log, nil))
	in.panel = must(panel.New(must(conf.Parse(in.base+more)), panel.WithLogger(logger)))
	var err error
	if in.Fleet, err = fleet.Join(in.panel); err != nil {
		in.panel.Close()
	}
	return in, err
}

func join(t *testing.T, url, name, more string) *instance {
	t.Helper()
	in, err := newInstance(url, name, more)
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%+v\n%s", in.Status(), &in.log)
		}
		in.Close()
		in.panel.Close()
	})
	return in
}

// gather joins n instances, named a, b and so on, and waits until they have met.
func gather(t *testing.T, url string, n int, more string) []*instance {
	t.Helper()
	all := make([]*instance, n)
	for i := range all {
		all[i] = join(t, url, string(rune('a'+i)), more)
	}
	met(t, n, all...)
	return all
}

// state makes no breaker.
func (in *instance) state(id string) panel.State {
	if b, ok := in.panel.Lookup(id); ok {
		return b.State()
	}
	return panel.Closed
}

// call repeats a failure that was ignored, as one is if a busy machine pauses the process during it.
func (in *instance) call(id string, result error) error {
	b := in.panel.Breaker(id)
	for {
		ignored := b.Status().Totals.Ignored
		err := b.Do(context.Background(), func(context.Context) error { return result })
		if !errors.Is(err, errDown) || b.Status().Totals.Ignored == ignored {
			return err
		}
	}
}

func (in *instance) reload(t *testing.T, more string) {
	t.Helper()
	check(t, in.panel.Reload(must(conf.Parse(in.base+more))))
}

func (in *instance) control(id string, action ops.Action) error {
	return in.Control(context.Background(), id, action)
}

// order repeats an action until it succeeds, as an operator would: on a busy
// machine an answer may take longer than Control waits.
func order(t *testing.T, m interface {
	control(string, ops.Action) error
}, id string, action ops.Action,
) {
	t.Helper()
	eventually(t, fmt.Sprint(action, " succeeded"), func() bool { return m.control(id, action) == nil })
}

// roll lists the view's instances, with a question mark for the silent.
func (in *instance) roll() string {
	var names []string
	for _, seen := range must(in.View(context.Background())) {
		if seen.Silent {
			seen.Name += "?"
		}
		names = append(names, seen.Name)
	}
	return strings.Join(names, " ")
}

func callAll(id string, result error, instances ...*instance) {
	for _, in := range instances {
		_ = in.call(id, result)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
