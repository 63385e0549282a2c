// Package demo runs the user service with all that a panel offers around it:
// live reload, the dashboard, metrics and a fleet.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/demo/userservice"
	"github.com/breakerpanel/breakerpanel/internal/democonf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

const defaultFile = "conf/application.conf"

// Options are the demo's flags.
type Options struct {
	Addr  string
	Files []string
	DB    string
	// Token is for control. If it is empty, the demo makes one and prints it.
	Token   string
	Traffic bool
	// Fleet is a NATS URL to join, FleetServe an address on which to run NATS.
	Fleet, FleetServe string
}

// Run serves until ctx ends, and then lets the requests under way finish.
func Run(ctx context.Context, o Options, out io.Writer, logger *slog.Logger) error {
	cfg, files, err := load(o.Files)
	if err != nil {
		return err
	}
	options := append(userservice.ErrorNames(), panel.WithLogger(logger))
	if o.Traffic {
		options = append(options, trafficSettings()...)
	}
	p, err := panel.New(cfg, options...)
	if err != nil {
		return err
	}
	defer p.Close()

	listener, err := net.Listen("tcp", o.Addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --addr", err)
	}
	defer listener.Close()

	opening, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	repository, err := userservice.OpenRepository(opening, o.DB)
	if err != nil {
		return err
	}
	defer repository.Close()
	service := userservice.NewService(p, repository)

	token, tokenHint := o.Token, "PANEL_ADMIN_TOKEN is taken from the environment"
	if token == "" {
		token = rand.Text()
		tokenHint = "export PANEL_ADMIN_TOKEN=" + token
	}
	adminOptions, leaveFleet, err := joinFleet(p, o)
	if err != nil {
		return err
	}
	defer leaveFleet()

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if len(files) > 0 {
		background.Go(func() { conf.Watch(ctx, logger, p.Reload, files...) })
	}
	if o.Traffic {
		background.Go(func() { makeTraffic(ctx, p, service) })
	}
	fmt.Fprintf(out, welcome, listener.Addr(), tokenHint)
	status := admin.Handler(p, append(adminOptions, admin.WithToken(token))...)
	return serve(ctx, listener, routes(p, service, status), logger)
}

const welcome = `Listening on http://%[1]s

  curl %[1]s/user/7      # 200
  curl %[1]s/user/101    # 404, which does not count against the breaker
  curl %[1]s/user/-1     # 500; enough of these open it
  curl %[1]s/_status/circuit-breaker/current

Dashboard: http://%[1]s/_status/circuit-breaker/
Control:   %[2]s

`

// load also returns the files to watch.
func load(files []string) (*conf.Config, []string, error) {
	if len(files) == 0 {
		if _, err := os.Stat(defaultFile); errors.Is(err, fs.ErrNotExist) {
			cfg, err := democonf.Load()
			return cfg.(*conf.Config), nil, err
		}
		files = []string{defaultFile}
	}
	cfg, err := conf.Load(files...)
	return cfg, files, err
}
