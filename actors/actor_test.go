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
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

// protoactor would rebuild the actor at each panic, and stop it at the eleventh.
func TestFaultsNeitherResetNorStopTheActor(t *testing.T) {
	cfg, err := conf.Parse("circuit-breaker.b.preset = standard")
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		log := make(lines, 100)
		system := actors.NewSystem(actors.Host{
			Clock: clock.New(), Logger: slog.New(slog.NewTextHandler(log, nil)),
			Notify:    func(string, gate.Transition) { panic("fault") },
			Rejection: func(string, time.Time) error { return outcome.ErrOpen },
		})
		defer system.Close()
		b := system.Spawn("b", &gate.Policy{Settings: new(cfg.Settings("b"))})
		defer b.Ask(gate.Stop{})
		for range 20 {
			b.Ask(gate.Record{Outcome: outcome.Failure})
			b.Ask(gate.Reset{Cause: circuit.CauseReset})
			b.Ask(gate.Trip{Cause: circuit.CauseTrip})
		}
		time.Sleep(time.Minute)
		state := b.Gate().State
		snapshot := new(gate.Snapshot)
		b.Ask(snapshot)
		if state != circuit.HalfOpen || snapshot.Counts.Calls(outcome.Failure) != 20 || !strings.Contains(<-log, "fault=fault") {
			t.Errorf("the breaker is %v with %+v", state, snapshot.Counts)
		}
	})
}
