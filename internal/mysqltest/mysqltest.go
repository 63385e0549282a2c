// Package mysqltest runs a private MariaDB server for a test.
package mysqltest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/breakerpanel/breakerpanel/internal/servertest"
)

// Server is a MariaDB server on loopback that is removed when its test ends.
// Its methods are for the test's goroutine.
type Server struct {
	t       testing.TB
	command []string
	port    int
	process *servertest.Process
}

// The user app has no privilege that would let it write to a read-only server.
const setup = `create database if not exists app;
create user if not exists app@'127.0.0.1';
grant all on app.* to app@'127.0.0.1';
`

// New starts a server with an empty database. It skips the test unless MARIADBD
// names the program; mariadb-install-db must be on the PATH.
func New(t testing.TB) *Server {
	t.Helper()
	program, dir := servertest.Program(t, "MARIADBD", "/usr/sbin/mariadbd"), t.TempDir()
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir,
		"--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M", "--innodb-flush-log-at-trx-commit=2", "--debug-no-sync",
	}
	if servertest.IsRoot() {
		options = append(options, "--user=root")
	}
	install := exec.Command("mariadb-install-db", append(options, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", install, err, out)
	}
	file := filepath.Join(dir, "setup.sql")
	if err := os.WriteFile(file, []byte(setup), 0o600); err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, port: servertest.FreePort(t)}
	s.command = slices.Concat([]string{program}, options, []string{
		"--bind-address=127.0.0.1", fmt.Sprint("--port=", s.port), "--socket=socket", "--skip-name-resolve", "--init-file=" + file,
	})
	s.Start()
	return s
}

// Address is go-sql-driver/mysql's address of the database, for the user app or root.
func (s *Server) Address(user string) string {
	return fmt.Sprintf("%s@tcp(127.0.0.1:%d)/app", user, s.port)
}

// Start returns once the server listens.
func (s *Server) Start() {
	s.t.Helper()
	if s.process == nil {
		s.process = servertest.Start(s.t, s.port, s.command...)
	}
}

// Stop kills the server.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.Stop()
		s.process = nil
	}
}

// Freeze leaves the server's sockets open, but has it answer nothing until thaw.
func (s *Server) Freeze() (thaw func()) {
	s.t.Helper()
	return servertest.Freeze(s.t, s.process.Pid)
}
