package conf_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
)

const refusedFailures = 99

// watched records what a watcher applies and logs.
type watched struct {
	t       *testing.T
	mu      sync.Mutex
	applied []int
	log     strings.Builder
}

func (w *watched) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(p)
}

func failures(n int) string { return fmt.Sprintf("circuit-breaker.a.max-failures = %d\n", n) }

func watch(t *testing.T, files ...string) *watched {
	w := &watched{t: t}
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(stop)
	go conf.Watch(ctx, slog.New(slog.NewTextHandler(w, nil)), func(cfg *conf.Config) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		n := cfg.Settings("a").MaxFailures
		if n == refusedFailures {
			return errors.New("refused by the panel")
		}
		w.applied = append(w.applied, n)
		return nil
	}, files...)
	synctest.Wait()
	return w
}

// within2s checks what is applied, and what is logged, in the next two seconds.
func (w *watched) within2s(applied, logged string) {
	w.t.Helper()
	time.Sleep(2 * time.Second)
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := fmt.Sprint(w.applied); got != applied {
		w.t.Errorf("applied %s, want %s", got, applied)
	}
	if got := w.log.String(); !strings.Contains(got, logged) || strings.Count(got, "\n") != min(len(logged), 1) {
		w.t.Errorf("logged %q, want %q", got, logged)
	}
	w.applied = nil
	w.log.Reset()
}

func inBubble(t *testing.T, test func(*testing.T)) {
	t.Chdir(t.TempDir())
	synctest.Test(t, test)
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestWatchFollowsEveryWayOfSaving(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		w := watch(t, write(t, "app.conf", failures(1)))
		w.within2s("[1]", "") // a save made before the start is not lost
		w.within2s("[]", "")

		write(t, "app.conf", failures(2))
		w.within2s("[2]", "settings reloaded")

		must(t, os.Rename(write(t, "app.conf~", failures(3)), "app.conf"))
		w.within2s("[3]", "settings reloaded")

		for n := range 10 {
			write(t, "app.conf", failures(20+n))
			time.Sleep(500 * time.Millisecond)
		}
		w.within2s("[29]", "settings reloaded")

		write(t, "local.conf", failures(4))
		write(t, "app.conf", `include "local.conf"`+"\n"+`include "later"`)
		w.within2s("[4]", "settings reloaded")
		write(t, "local.conf", failures(5))
		w.within2s("[5]", "settings reloaded")
		write(t, "later.conf", failures(6))
		w.within2s("[6]", "settings reloaded")

		must(t, os.Remove("later.conf"))
		w.within2s("[]", "later.conf: the file is missing")
		write(t, "app.conf", `include "local.conf"`)
		w.within2s("[5]", "settings reloaded")
	})
}

func TestWatchFollowsAConfigMap(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		publish := func(version string, n int) {
			must(t, os.Mkdir(version, 0o700))
			write(t, version+"/app.yml", fmt.Sprintf("circuit-breaker.a.max-failures: %d", n))
			if err := os.Symlink(version, "..next"); err != nil {
				t.Skip("no symbolic links here:", err)
			}
			must(t, os.Rename("..next", "..data"))
		}
		publish("..v1", 1)
		must(t, os.Symlink("..data/app.yml", "app.yml"))
		w := watch(t, "app.yml")
		w.within2s("[1]", "")
		publish("..v2", 2)
		must(t, os.RemoveAll("..v1"))
		w.within2s("[2]", "settings reloaded")
	})
}

func TestWatchKeepsTheSettingsWhenASaveIsBad(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		must(t, os.Chtimes(write(t, "always-empty.conf", ""), time.Time{}, time.Unix(1, 0)))
		w := watch(t, write(t, "app.conf", failures(1)), "always-empty.conf")
		w.within2s("[1]", "")
		for text, logged := range map[string]string{
			"circuit-breaker {": "app.conf:1", failures(-1): "max-failures", " \r\n": "is empty", failures(refusedFailures): "refused by the panel",
		} {
			write(t, "app.conf", text)
			w.within2s("[]", logged)
			w.within2s("[]", "")
		}
		must(t, os.Remove("app.conf"))
		w.within2s("[]", "app.conf")
		write(t, "app.conf", failures(2))
		w.within2s("[2]", "settings reloaded")
	})
}

func TestWatchDistrustsAFileEmptiedBeforeItStarts(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		must(t, os.Chtimes(write(t, "base.conf", failures(1)), time.Time{}, time.Unix(1, 0)))
		w := watch(t, "base.conf", write(t, "local.conf", ""))
		w.within2s("[]", "local.conf: the file is empty")
		write(t, "local.conf", failures(2))
		w.within2s("[2]", "settings reloaded")
	})
}
