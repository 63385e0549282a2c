package fleet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

func TestAnOrderToOneInstanceReachesOnlyThat(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all := gather(t, url, 3, "")
	eventually(t, "it is confirmed", func() bool {
		return all[0].ControlInstance(t.Context(), all[1].Status().Key, "db", ops.ForceOpen) == nil
	})
	if states := [3]panel.State{all[0].state("db"), all[1].state("db"), all[2].state("db")}; states != [3]panel.State{1: panel.Open} {
		t.Errorf("the states are %v", states)
	}

	const firstRelease = `{"version":1,"from":"old","name":"old","members":4,"clock":1,"lifetime":300000000000}`
	check(t, outsider(t, url).Publish("breakerpanel.shop.reports", []byte(firstRelease)))
	eventually(t, "it has heard the old one", func() bool { return all[0].Status().Instances == 4 })
	for _, key := range []string{"old", "nobody"} {
		if err := all[0].ControlInstance(t.Context(), key, "db", ops.Trip); !errors.Is(err, ops.ErrNotSent) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestDetailsTravelInPartsAndWithoutErrorTexts(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t, smallPayloads).URL(), 2, "")
	callAll("db", errDown, all[1])
	for range 30 {
		all[1].panel.Breaker("db").Reset()
		callAll("db", errDown, all[1])
	}
	var d ops.Detail
	eventually(t, "it has answered", func() (ok bool) {
		key := all[1].Status().Key
		d, ok = all[0].Details(t.Context(), []string{key}, "db", time.Time{})[key]
		return ok
	})
	if len(d.Timeline) == 0 || d.RecentErrors[0].Count != 31 || strings.Contains(fmt.Sprint(d.Hour, d.Transitions), errDown.Error()) {
		t.Errorf("the detail is %+v", d)
	}
}

func TestARestartedInstanceLeavesNoTwin(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	in, sender := gather(t, url, 1, "")[0], outsider(t, url)
	// Two processes of one host are killed, and one is started again under another process id.
	reports := overhear(t, url, "breakerpanel.shop.reports")
	_, quotedSeat, _ := strings.Cut(string(must(reports.NextMsg(timeout)).Data), `"seat":`)
	quotedSeat, _, _ = strings.Cut(quotedSeat, ",")
	in.Close()
	watcher := join(t, url, "watcher", "")
	met(t, 1, watcher)
	for _, name := range []string{"killed-1", "killed-2"} {
		report := fmt.Sprintf(`{"version":1,"from":%[1]q,"name":%[1]q,"seat":%s,"members":3,"clock":1,"lifetime":1}`, name, quotedSeat)
		check(t, sender.Publish("breakerpanel.shop.reports", []byte(report)))
	}
	eventually(t, "both are silent", func() bool { return watcher.roll() == "killed-1? killed-2? watcher" })
	join(t, url, "a", "")
	eventually(t, "one has been replaced", func() bool {
		roll := watcher.roll()
		return roll == "a killed-1? watcher" || roll == "a killed-2? watcher"
	})
}
