package fleet_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

func smallPayloads(o *server.Options) { o.MaxPayload = 8 << 10 }

func fullView(t *testing.T, in *instance, n int) (view []ops.Instance) {
	t.Helper()
	eventually(t, "all answered", func() bool {
		view = must(in.View(t.Context()))
		return len(view) == n && !slices.ContainsFunc(view, func(i ops.Instance) bool { return i.Silent })
	})
	return view
}

func TestViewShowsEachInstance(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 3, "")
	callAll("db", nil, all[0], all[1], all[1])
	callAll("db", errDown, all[2])
	var got []string
	for _, in := range fullView(t, all[1], 3) {
		b := in.Breakers[0]
		got = append(got, fmt.Sprintf("%s %s %v %d/%d", in.Name, b.ID, b.State, b.Totals.Successes, b.Totals.Failures))
	}
	if want := []string{"a db closed 1/0", "b db closed 2/0", "c db open 0/1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	all[2].Close()
	all[0].panel.Close() // which leaves the fleet too
	eventually(t, "those who left are gone", func() bool { return all[1].roll() == "b" })
}

func TestAnOvertakenReportDoesNotUndoAGoodbye(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	in, sender := gather(t, url, 1, "")[0], outsider(t, url)
	for _, fields := range []string{
		`"from":"x","name":"gone","clock":2,"lifetime":0`,
		`"from":"x","name":"gone","clock":1,"lifetime":300000000000`,
		`"from":"y","name":"last","clock":1,"lifetime":300000000000`,
	} {
		check(t, sender.Publish("breakerpanel.shop.reports", []byte(`{"version":1,"members":2,`+fields+`}`)))
	}
	var roll string
	eventually(t, "it has heard them all", func() bool { roll = in.roll(); return strings.Contains(roll, "last") })
	if roll != "a last?" {
		t.Errorf("the view is %q", roll)
	}
}

func TestViewLargerThanAMessage(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t, smallPayloads).URL(), 2, "")
	all[1].panel.Breaker(strings.Repeat("x", 10_000))
	for i := range 100 {
		callAll(fmt.Sprint("breaker-", i), nil, all[1])
	}
	breakers := fullView(t, all[0], 2)[1].Breakers
	if len(breakers) != 100 || breakers[99].ID != "breaker-99" {
		t.Errorf("the view has %d breakers", len(breakers))
	}
}

func TestInstancesOfOneNameAreToldApart(t *testing.T) {
	t.Parallel()
	all := gather(t, serve(t).URL(), 3, "breaker-panel.fleet.instance = web")
	view := fullView(t, all[0], 3)
	if !regexp.MustCompile(`^web#\w+$`).MatchString(view[0].Name) || view[0].Name == view[1].Name {
		t.Errorf("the view is %+v", view)
	}
	callAll("db", errDown, all[:2]...)
	become(t, "db", panel.Open, all[2])
}

func TestTrafficIsHeartbeatsWhateverTheCalls(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all := gather(t, url, 2, "")
	began, messages := time.Now(), overhear(t, url, "breakerpanel.>")
	const heartbeats = 6
	for range heartbeats {
		for i := range 200 {
			callAll(fmt.Sprint("breaker-", i%100), nil, all...)
		}
		if m := must(messages.NextMsg(timeout)); !strings.HasSuffix(m.Subject, ".reports") || len(m.Data) > 200 {
			t.Errorf("%s carried %s", m.Subject, m.Data)
		}
	}
	waiting, _, err := messages.Pending()
	check(t, err)
	if n, took := heartbeats+waiting, time.Since(began); float64(n) > 2*(took.Seconds()+2) {
		t.Errorf("%d messages in %v", n, took)
	}
}

func TestBadMessagesAreDroppedAndCounted(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	all, sender, sent := gather(t, url, 2, ""), outsider(t, url), uint64(0)
	send := func(kind, text string) {
		check(t, sender.Publish("breakerpanel.shop."+kind, []byte(text)))
		sent++
	}
	const trip = `"from":"x","id":"db","action":"trip","clock":1,"members":1`
	for _, kind := range []string{"reports", "commands", "views"} {
		for _, text := range []string{
			"", "null", "[]", "{}", "\xff", `{"version":1`, `{"version":"1"}`, `{"version":2,` + trip + `}`,
			`{"version":1,` + trip + `}` + strings.Repeat(" ", 300<<10), strings.Repeat("[", 100_000),
		} {
			send(kind, text)
		}
	}
	send("commands", `{"version":1,"from":"x","id":"db","action":"explode"}`)
	send("commands", `{"version":1,"from":"x","id":"db","action":"force-open"}`)
	send("reports", `{"version":1,"from":"x","clock":1,"members":1,"lifetime":9000000000000000000}`)
	eventually(t, "all are counted", func() bool { return all[0].Status().Dropped == sent })
	if all[0].state("db") != panel.Closed {
		t.Error("one was obeyed")
	}
	order(t, all[1], "db", ops.Trip)
	become(t, "db", panel.Open, all...)
}
