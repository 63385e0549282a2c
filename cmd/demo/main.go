// Command demo runs a user service behind a circuit breaker, with its dashboard.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/spf13/cobra"

	"github.com/breakerpanel/breakerpanel/demo"
	"github.com/breakerpanel/breakerpanel/demo/products"
)

func main() {
	gin.SetMode(gin.ReleaseMode)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal does not wait for the drain.
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	o := demo.Options{Token: os.Getenv("PANEL_ADMIN_TOKEN")}
	root := &cobra.Command{
		Use:               "demo",
		Short:             "Serve users from a database, behind a circuit breaker",
		Args:              cobra.NoArgs,
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), o, os.Stdout, slog.New(slog.NewTextHandler(os.Stderr, nil)))
		},
	}
	flags := root.Flags()
	flags.StringVar(&o.Addr, "addr", "127.0.0.1:9000", "the address to listen on")
	flags.StringArrayVar(&o.Files, "conf", nil, "a configuration `file`; later ones win (default conf/application.conf, or its built-in copy)")
	flags.StringVar(&o.DB, "db", "", "a postgres:// `URL` (default: SQLite in memory)")
	flags.BoolVar(&o.Traffic, "traffic", false, "make traffic, with occasional outages, for the dashboard")
	flags.StringVar(&o.Fleet, "fleet", "", "join the fleet at this nats:// `URL`")
	flags.StringVar(&o.FleetServe, "fleet-serve", "", "run a NATS server on this `address`, and join it")
	root.MarkFlagsMutuallyExclusive("fleet", "fleet-serve")
	root.AddCommand(productsCommand())
	return root
}

func productsCommand() *cobra.Command {
	var o products.Options
	cmd := &cobra.Command{
		Use:   "products",
		Short: "Call a slow service: with nothing, with a timeout, or with a breaker",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := products.Run(cmd.Context(), o, os.Stdout)
			return err
		},
	}
	cmd.Flags().StringVar(&o.Case, "case", "breaker", "simple, timeout or breaker")
	cmd.Flags().IntVar(&o.Calls, "calls", 20, "how many calls to make")
	cmd.Flags().DurationVar(&o.Second, "second", time.Second, "how long a second lasts; less speeds the story up")
	return cmd
}
