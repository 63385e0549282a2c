// Package pgtest runs a private PostgreSQL server for a test.
package pgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Server is a PostgreSQL server on loopback that is removed when its test ends.
// Its methods are for the test's goroutine.
type Server struct {
	t        testing.TB
	bin, dir string
	port     int
	running  bool
}

// New starts a server with an empty database. It skips the test unless
// POSTGRES_BIN names the folder that holds initdb and pg_ctl.
func New(t testing.TB) *Server {
	t.Helper()
	bin := os.Getenv("POSTGRES_BIN")
	if bin == "" {
		t.Skip("set POSTGRES_BIN, for instance to /usr/lib/postgresql/15/bin")
	}
	dir, err := os.MkdirTemp("", "pgtest") // Another user cannot reach into t.TempDir.
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, bin: bin, dir: dir, port: freePort(t)}
	t.Cleanup(func() {
		defer os.RemoveAll(dir)
		s.Stop()
	})
	if isRoot() {
		s.run("chown", "postgres", dir)
	}
	s.tool("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	s.Start()
	return s
}

// URL is the address of the database. It stays the same across restarts.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", s.port)
}

// Start returns once the server accepts connections.
func (s *Server) Start() {
	s.t.Helper()
	if s.running {
		return
	}
	options := fmt.Sprintf("-h 127.0.0.1 -p %d -c unix_socket_directories= -c fsync=off -c shared_buffers=16MB", s.port)
	s.tool("pg_ctl", "start", "--wait", "--log", filepath.Join(s.dir, "log"), "--options", options)
	s.running = true
}

// Stop cuts off the server's clients and returns once it has ended.
func (s *Server) Stop() {
	s.t.Helper()
	if s.running {
		s.running = false
		s.tool("pg_ctl", "stop", "--wait", "--mode=fast")
	}
}

func (s *Server) tool(name string, args ...string) {
	s.t.Helper()
	command := append([]string{filepath.Join(s.bin, name), "--pgdata", filepath.Join(s.dir, "data")}, args...)
	if isRoot() { // PostgreSQL refuses to run as root.
		command = append([]string{"runuser", "-u", "postgres", "--"}, command...)
	}
	s.run(command...)
}

func (s *Server) run(command ...string) {
	s.t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = s.dir
	if out, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		s.t.Fatalf("%s: %v\n%s%s", cmd, err, out, log)
	}
}

func isRoot() bool { return os.Geteuid() == 0 }

func freePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
