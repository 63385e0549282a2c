package fleet_test

import (
	"context"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

func ExampleJoin() {
	cfg, err := conf.Parse(`breaker-panel.fleet { url = "nats://127.0.0.1:4222", name = checkout }`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	f, err := fleet.Join(p)
	if err != nil {
		log.Fatal(err) // only for settings that cannot be used
	}
	defer p.Close()
	defer f.Close()

	mux := http.NewServeMux()
	mux.Handle("/_status/circuit-breaker/",
		admin.Handler(p, admin.WithFleet(f), admin.WithToken(os.Getenv("PANEL_ADMIN_TOKEN"))))

	select {
	case <-f.CaughtUp():
	case <-time.After(time.Second):
	}
	log.Print(http.ListenAndServe("127.0.0.1:9000", mux))
}

func ExampleFleet_Control() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	f, err := fleet.Join(p, fleet.WithURL("nats://127.0.0.1:4222"))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	defer f.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	select {
	case <-f.CaughtUp():
	case <-ctx.Done():
	}
	if err := f.Control(ctx, "payments", ops.ForceOpen); err != nil {
		log.Print("forced here, but not confirmed everywhere: ", err)
	}
}
