package panelredis_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelredis"
)

func TestMain(m *testing.M) {
	logging.Disable()
	os.Exit(m.Run())
}

// rig is a client through breakers.
type rig struct {
	*at.Rig
	rdb redis.UniversalClient
}

func open(t *testing.T, settings string, options redis.UniversalOptions) rig {
	r := rig{Rig: at.New(t, "b { call-timeout = 1m }\nb { "+settings+" }")}
	r.rdb = panelredis.NewUniversalClient(r.Panel, at.ID, &options)
	t.Cleanup(func() { r.rdb.Close() })
	return r
}

// adaptive undoes the settings of a rig, but for a short timeout.
const adaptive = "preset = adaptive, max-failures = auto, reset-timeout = auto, call-timeout = 300ms"

func (r rig) totals() panel.Totals { return r.Breaker().Status().Totals }

// failsSoon checks that work fails far sooner than the client's own timeouts would have it.
func (r rig) failsSoon(work func() error, want error) {
	r.Helper()
	if took := at.Took(func() { r.Is(work(), want) }); took > 2500*time.Millisecond {
		r.Fatalf("it took %v", took)
	}
}

// waysToAdd are the ways to add one to a key. Each returns the error of the command itself.
var waysToAdd = map[string]func(ctx context.Context, rdb redis.UniversalClient, key string) error{
	"command": func(ctx context.Context, rdb redis.UniversalClient, key string) error {
		return rdb.Incr(ctx, key).Err()
	},
	"pipeline": func(ctx context.Context, rdb redis.UniversalClient, key string) error {
		return addIn(ctx, rdb.Pipeline(), key)
	},
	"transaction": func(ctx context.Context, rdb redis.UniversalClient, key string) error {
		return addIn(ctx, rdb.TxPipeline(), key)
	},
	"watch": func(ctx context.Context, rdb redis.UniversalClient, key string) error {
		return rdb.Watch(ctx, func(tx *redis.Tx) error { return addIn(ctx, tx.TxPipeline(), key) }, key)
	},
}

func addIn(ctx context.Context, pipe redis.Pipeliner, key string) error {
	cmd := pipe.Incr(ctx, key)
	if _, err := pipe.Exec(ctx); errors.Is(err, panel.ErrTimeout) != errors.Is(cmd.Err(), panel.ErrTimeout) {
		return fmt.Errorf("the pipeline says %q, and its command %q", err.Error(), cmd.String())
	}
	return cmd.Err()
}
