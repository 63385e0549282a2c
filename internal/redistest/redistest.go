// Package redistest runs private Redis servers for a test: alone, under Sentinel, or as a cluster.
package redistest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/internal/servertest"
)

// Server is a Redis server on loopback that is removed when its test ends. Its
// methods are for the test's goroutine.
type Server struct {
	// Admin is a bare client of the server.
	Admin *redis.Client
	// Addr stays the same across restarts.
	Addr string

	t       testing.TB
	port    int
	command []string
	process *servertest.Process
}

// New starts an empty server, with the given lines in its configuration file. It
// skips the test unless REDIS_SERVER names the program.
func New(t testing.TB, settings ...string) *Server {
	t.Helper()
	return start(t, settings)
}

func start(t testing.TB, settings []string, flags ...string) *Server {
	t.Helper()
	program := servertest.Program(t, "REDIS_SERVER", "/usr/bin/redis-server")
	dir, port := t.TempDir(), servertest.FreePort(t)
	file := filepath.Join(dir, "redis.conf")
	text := fmt.Sprintf("bind 127.0.0.1\nport %d\ndir %q\nsave \"\"\nrepl-diskless-sync-delay 0\n%s\n", port, dir, strings.Join(settings, "\n"))
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s := &Server{Addr: fmt.Sprint("127.0.0.1:", port), t: t, port: port, command: append([]string{program, file}, flags...)}
	s.Start()
	s.Admin = redis.NewClient(&redis.Options{Addr: s.Addr})
	t.Cleanup(func() { s.Admin.Close() })
	return s
}

// Start returns once the server takes connections.
func (s *Server) Start() {
	s.t.Helper()
	if s.process == nil {
		s.process = servertest.Start(s.t, s.port, s.command...)
	}
}

// Kill ends the server with no warning.
func (s *Server) Kill() {
	s.process.Stop()
	s.process = nil
}

// Freeze leaves the server's sockets open, but has it answer nothing until thaw.
func (s *Server) Freeze() (thaw func()) { return servertest.Freeze(s.t, s.process.Pid) }

func (s *Server) do(command ...any) string {
	s.t.Helper()
	reply, err := s.Admin.Do(s.t.Context(), command...).Result()
	if err != nil {
		s.t.Fatal(command, ": ", err)
	}
	return fmt.Sprint(reply)
}

// await repeats a command until its reply holds the text.
func (s *Server) await(text string, command ...any) {
	s.t.Helper()
	for giveUp := time.Now().Add(time.Minute); !strings.Contains(s.do(command...), text); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			s.t.Fatalf("%v never gave %q: %s", command, text, s.do(command...))
		}
	}
}

// MasterName is the name under which Sentinel knows its master.
const MasterName = "test"

// NewSentinel starts a master, its replica, and a Sentinel that fails over within a few seconds.
func NewSentinel(t testing.TB) (sentinel, master, replica *Server) {
	t.Helper()
	master = New(t)
	replica = New(t, fmt.Sprint("replicaof 127.0.0.1 ", master.port))
	replica.await("master_link_status:up", "info", "replication")
	sentinel = start(t, []string{
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 1", MasterName, master.port),
		fmt.Sprintf("sentinel down-after-milliseconds %s 1000", MasterName),
		fmt.Sprintf("sentinel failover-timeout %s 2000", MasterName),
	}, "--sentinel")
	sentinel.await("master-link-status:ok", "sentinel", "replicas", MasterName)
	return sentinel, master, replica
}

// NewCluster starts three masters, each with a third of the slots, and a replica
// of the first. Nothing fails over by itself within a minute.
func NewCluster(t testing.TB) (masters []*Server, replica *Server) {
	t.Helper()
	const slots, shards = 16384, 3
	var all []*Server
	for i := range shards + 1 {
		bus := servertest.FreePort(t)
		s := New(t, "cluster-enabled yes", fmt.Sprint("cluster-port ", bus), "cluster-node-timeout 60000", "repl-ping-replica-period 1")
		if i < shards {
			s.do("cluster", "set-config-epoch", i+1)
			s.do("cluster", "addslotsrange", i*slots/shards, (i+1)*slots/shards-1)
		}
		for _, other := range all {
			other.do("cluster", "meet", "127.0.0.1", s.port, bus)
		}
		all = append(all, s)
	}
	masters, replica = all[:shards], all[shards]
	first := masters[0].do("cluster", "myid")
	replica.await(first, "cluster", "nodes")
	replica.do("cluster", "replicate", first)
	for _, s := range all {
		s.await("cluster_state:ok", "cluster", "info")
		s.await(fmt.Sprintf(" %d ", replica.port), "cluster", "slots")
	}
	return masters, replica
}
