// Command panelctl checks and explains circuit breaker settings, and watches
// and controls the breakers of a running service.
package main

import (
	"context"
	"os"

	"github.com/breakerpanel/breakerpanel/internal/ctl"
)

func main() {
	os.Exit(ctl.Run(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
}
