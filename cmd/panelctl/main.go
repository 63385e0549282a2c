// Command panelctl checks and explains circuit breaker settings.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/breakerpanel/breakerpanel/internal/ctl"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends a command that is stuck reading.
	context.AfterFunc(ctx, stop)
	os.Exit(ctl.Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}
