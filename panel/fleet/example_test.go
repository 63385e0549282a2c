package fleet_test

import (
	"log"
	"net/http"
	"os"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
)

func ExampleJoin() {
	cfg, err := conf.Load("application.conf")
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
