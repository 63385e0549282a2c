// Package pgtest runs a private PostgreSQL server for a test.
package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/internal/servertest"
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
	bin := servertest.Program(t, "POSTGRES_BIN", "/usr/lib/postgresql/15/bin")
	dir, err := os.MkdirTemp("", "pgtest") // Another user cannot reach into t.TempDir.
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, bin: bin, dir: dir, port: servertest.FreePort(t)}
	t.Cleanup(func() {
		defer os.RemoveAll(dir)
		s.Stop()
	})
	if servertest.IsRoot() {
		s.run("chown", "postgres", dir)
	}
	s.tool("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	s.Start()
	return s
}

// URL is the address of the database. It stays the same across restarts.
func (s *Server) URL() string { return url(s.port) }

func url(port int) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", port)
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

// Freeze leaves the server's sockets open, but has it answer nothing until thaw.
func (s *Server) Freeze() (thaw func()) {
	s.t.Helper()
	text, _ := os.ReadFile(filepath.Join(s.dir, "data", "postmaster.pid"))
	line, _, _ := strings.Cut(string(text), "\n")
	pid, err := strconv.Atoi(line)
	if err != nil {
		s.t.Fatal(err)
	}
	return servertest.Freeze(s.t, pid)
}

// Pooler starts PgBouncer, pooling by transaction, in front of the server and
// returns its address. It skips the test unless PGBOUNCER names the program.
func (s *Server) Pooler() string {
	s.t.Helper()
	program := servertest.Program(s.t, "PGBOUNCER", "/usr/sbin/pgbouncer")
	port, file := servertest.FreePort(s.t), filepath.Join(s.dir, "pgbouncer.ini")
	settings := fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%d user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
ignore_startup_parameters = extra_float_digits
server_login_retry = 1
`, s.port, port)
	if err := os.WriteFile(file, []byte(settings), 0o644); err != nil {
		s.t.Fatal(err)
	}
	command := []string{program, file}
	if servertest.IsRoot() {
		command = []string{program, "--user=postgres", file}
	}
	servertest.Start(s.t, port, command...)
	return url(port)
}

func (s *Server) tool(name string, args ...string) {
	s.t.Helper()
	command := append([]string{filepath.Join(s.bin, name), "--pgdata", filepath.Join(s.dir, "data")}, args...)
	if servertest.IsRoot() { // PostgreSQL refuses to run as root.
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
