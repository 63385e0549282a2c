package demo

import (
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/natsembed"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
)

// joinFleet joins the fleet that the flags or the files name, if any.
func joinFleet(p *panel.Panel, o Options) (options []admin.Option, leave func(), err error) {
	address, stopServer := o.Fleet, func() {}
	if o.FleetServe != "" {
		if address, stopServer, err = serveNATS(o.FleetServe); err != nil {
			return nil, nil, err
		}
	}
	var join []fleet.Option
	if address != "" {
		join = append(join, fleet.WithURL(address))
	} else if p.Config().Fleet().URL == "" {
		return nil, stopServer, nil
	}
	f, err := fleet.Join(p, join...)
	if err != nil {
		stopServer()
		return nil, nil, err
	}
	// A moment's wait lets a stored force hold from the very first request.
	select {
	case <-f.CaughtUp():
	case <-time.After(time.Second):
	}
	return []admin.Option{admin.WithFleet(f)}, func() { f.Close(); stopServer() }, nil
}

// serveNATS runs a server. Its store, one for each address, outlasts the demo,
// and so do the forces in it.
func serveNATS(addr string) (address string, stop func(), err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", nil, err
	}
	server, err := natsembed.Start(addr, filepath.Join(cache, "breakerpanel-demo", url.QueryEscape(addr)))
	if err != nil {
		return "", nil, err
	}
	return server.URL(), server.Close, nil
}
