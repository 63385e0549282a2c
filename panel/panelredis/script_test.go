package panelredis_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// play returns the results of a seeded random script, which has misses and mistakes in it.
func play(t *testing.T, rdb redis.UniversalClient, seed uint64) (log []string) {
	ctx, random := t.Context(), rand.New(rand.NewPCG(seed, 0))
	note := func(what any, err error) { log = append(log, fmt.Sprintf("%v: %T %[2]v", what, err)) }
	keys := []string{"a", "b", "c", "d"}
	for _, key := range keys {
		rdb.Del(ctx, key)
	}
	command := func(on redis.Cmdable, key string) redis.Cmder {
		return []func() redis.Cmder{
			func() redis.Cmder { return on.Get(ctx, key) },
			func() redis.Cmder { return on.Set(ctx, key, random.IntN(9), 0) },
			func() redis.Cmder { return on.Incr(ctx, key) },
			func() redis.Cmder { return on.LPush(ctx, key, "x") },
			func() redis.Cmder { return on.LPop(ctx, key) },
			func() redis.Cmder { return on.Del(ctx, key) },
			func() redis.Cmder { return on.Eval(ctx, "return redis.error_reply('NO luck')", []string{key}) },
			func() redis.Cmder { return on.EvalSha(ctx, "nonesuch", []string{key}) },
		}[random.IntN(8)]()
	}
	queue := func(key string) func(redis.Pipeliner) error {
		return func(pipe redis.Pipeliner) error {
			for range random.IntN(4) {
				command(pipe, key)
			}
			return nil
		}
	}
	for range 40 {
		switch key := keys[random.IntN(len(keys))]; random.IntN(7) {
		case 0:
			note(rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error { command(pipe, "a"); return queue(key)(pipe) }))
		case 1:
			note(rdb.TxPipelined(ctx, queue(key)))
		case 2:
			note("watch", rdb.Watch(ctx, func(tx *redis.Tx) error {
				if note(command(tx, key), nil); random.IntN(2) == 0 {
					command(rdb, key) // which may be a conflict
				}
				_, err := tx.TxPipelined(ctx, queue(key))
				return err
			}, key))
		case 3:
			note("bad argument", rdb.Set(ctx, key, struct{}{}, 0).Err())
		default:
			cmd := command(rdb, key)
			note(cmd, cmd.Err())
		}
	}
	return log
}

func sameAsBare(t *testing.T, options redis.UniversalOptions) {
	r, bare := open(t, "", options), redis.NewUniversalClient(&options)
	defer bare.Close()
	for seed := range uint64(10) {
		if got, want := play(t, r.rdb, seed), play(t, bare, seed); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got\n%s\nwant\n%s", seed, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	for _, s := range r.Panel.Statuses() {
		if s.Totals.Failures+s.Totals.Timeouts != 0 || s.InFlight != 0 {
			t.Errorf("%s has %+v, with %d in flight", s.ID, s.Totals, s.InFlight)
		}
	}
}
