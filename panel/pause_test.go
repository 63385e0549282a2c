//go:build unix

package panel_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestAPauseOfOurOwnProcessIsNotHeldAgainstTheDependency(t *testing.T) {
	if os.Getenv("PAUSED_CHILD") != "" {
		r := newRig(t, config(t, "call-timeout = 1s"))
		var started, callers sync.WaitGroup
		started.Add(20)
		for range 20 {
			callers.Go(func() { _ = r.do(func(ctx context.Context) error { started.Done(); return heeding(ctx) }) })
		}
		started.Wait()
		time.Sleep(5 * ms) // for their timers to be set
		fmt.Println("in flight")
		callers.Wait()
		fmt.Println(r.b.State(), r.b.Status().Totals.Timeouts)
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "PAUSED_CHILD=1")
	out, err := child.StdoutPipe()
	equal(t, err, nil)
	equal(t, child.Start(), nil)
	lines := bufio.NewScanner(out)
	lines.Scan()
	equal(t, child.Process.Signal(syscall.SIGSTOP), nil)
	time.Sleep(1100 * ms)
	equal(t, child.Process.Signal(syscall.SIGCONT), nil)
	lines.Scan()
	got := lines.Text()
	equal(t, child.Wait(), nil)
	equal(t, got, "closed 0")
}
