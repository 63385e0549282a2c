// Package servertest is what the private servers of tests share.
package servertest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Program returns the value of an environment variable, or skips the test.
func Program(t testing.TB, variable, example string) string {
	t.Helper()
	path := os.Getenv(variable)
	if path == "" {
		t.Skipf("set %s, for instance to %s", variable, example)
	}
	return path
}

// IsRoot reports whether a server may have to be told to run as another user.
func IsRoot() bool { return os.Geteuid() == 0 }

// FreePort returns a port on loopback that is not in use.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// Process is a server that runs in the foreground.
type Process struct {
	*os.Process
	exited chan struct{}
}

// Start runs a command, and returns once it listens on port. It is killed when the test ends.
func Start(t testing.TB, port int, command ...string) *Process {
	t.Helper()
	var log strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &Process{cmd.Process, make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
	}()
	t.Cleanup(p.Stop)
	for giveUp := time.After(time.Minute); ; {
		if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			conn.Close()
			return p
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-p.exited:
		case <-giveUp:
		}
		p.Stop()
		t.Fatalf("%s does not listen:\n%s", cmd, &log)
	}
}

// Stop kills the process and waits for it to end.
func (p *Process) Stop() {
	_ = p.Kill()
	<-p.exited
}

// Freeze suspends a process and its children, so that their sockets stay open but
// nothing answers. They go on at thaw, or when the test ends.
func Freeze(t testing.TB, pid int) (thaw func()) {
	t.Helper()
	parent := strconv.Itoa(pid)
	if err := signal("STOP", parent); err != nil {
		t.Fatal(err)
	}
	children := childrenOf(parent)
	_ = signal("STOP", children...) // One may just have ended.
	frozen := true
	thaw = func() {
		if frozen {
			frozen = false
			_ = signal("CONT", append(children, parent)...)
		}
	}
	t.Cleanup(thaw)
	return thaw
}

// signal goes through the shell, so that this package compiles everywhere.
func signal(name string, pids ...string) error {
	return exec.Command("sh", append([]string{"-c", `kill -s "$0" "$@"`, name}, pids...)...).Run()
}

func childrenOf(parent string) (pids []string) {
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		if status, _ := os.ReadFile(file); strings.Contains(string(status), "\nPPid:\t"+parent+"\n") {
			pids = append(pids, filepath.Base(filepath.Dir(file)))
		}
	}
	return pids
}
