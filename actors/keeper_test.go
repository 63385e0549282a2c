package actors_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/actors"
	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/clock"
)

type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

// protoactor would rebuild the actor at each panic, and stop it at the eleventh.
func TestFaultsNeitherResetNorStopTheActor(t *testing.T) {
	cfg, err := conf.Parse("")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		log := make(lines, 100)
		system := actors.NewSystem(clock.New(), slog.New(slog.NewTextHandler(log, nil)), func(actors.Event) { panic("fault") })
		defer system.Close()
		b := system.Spawn("b", &actors.Policy{Settings: cfg.Settings("b")})
		defer b.Stop()
		for range 20 {
			b.Tell(false)
			b.Reset()
			b.Trip()
		}
		time.Sleep(time.Minute)
		state := b.Gate().State
		var status actors.Status
		b.Status(&status)
		if state != circuit.HalfOpen || status.Totals.Failures != 20 || !strings.Contains(<-log, "fault=fault") {
			t.Errorf("the breaker is %v with %+v", state, status.Totals)
		}
	})
}
