package natsembed_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/internal/natsembed"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestServesJetStreamOnLoopback(t *testing.T) {
	s, err := natsembed.Start(":0", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if !strings.HasPrefix(s.URL(), "nats://127.0.0.1:") {
		t.Fatalf("it listens at %s", s.URL())
	}
	conn, err := nats.Connect(s.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "b"}); err != nil {
		t.Fatal(err)
	}
}

func TestSaysWhyItCannotStart(t *testing.T) {
	first, err := natsembed.Start("127.0.0.1:0", t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ addr, dir, want string }{
		{strings.TrimPrefix(first.URL(), "nats://"), t.TempDir(), "listening on port"},
		{"127.0.0.1", t.TempDir(), "missing port"},
		{"127.0.0.1:0", "", "folder"},
		{"127.0.0.1:0", file, "JetStream"},
	} {
		if _, err := natsembed.Start(c.addr, c.dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("Start(%q, %q) gave %v, want an error with %q", c.addr, c.dir, err, c.want)
		}
	}
}
