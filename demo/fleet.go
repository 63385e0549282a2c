package demo

import (
	"os"

	"github.com/breakerpanel/breakerpanel/internal/natsembed"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
)

// joinFleet joins the fleet that the flags or the files name, if any.
func joinFleet(p *panel.Panel, o Options) (options []admin.Option, leave func(), err error) {
	url, stopServer := o.Fleet, func() {}
	if o.FleetServe != "" {
		if url, stopServer, err = serveNATS(o.FleetServe); err != nil {
			return nil, nil, err
		}
	}
	var join []fleet.Option
	if url != "" {
		join = append(join, fleet.WithURL(url))
	} else if p.Config().Fleet().URL == "" {
		return nil, stopServer, nil
	}
	f, err := fleet.Join(p, join...)
	if err != nil {
		stopServer()
		return nil, nil, err
	}
	return []admin.Option{admin.WithFleet(f)}, func() { f.Close(); stopServer() }, nil
}

// serveNATS runs a server whose store lasts as long as the demo.
func serveNATS(addr string) (url string, stop func(), err error) {
	store, err := os.MkdirTemp("", "breakerpanel-nats-")
	if err != nil {
		return "", nil, err
	}
	server, err := natsembed.Start(addr, store)
	if err != nil {
		os.RemoveAll(store)
		return "", nil, err
	}
	return server.URL(), func() { server.Close(); os.RemoveAll(store) }, nil
}
