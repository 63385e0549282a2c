package main

import (
	"bytes"
	"context"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/panel/panelpgx"
	"github.com/breakerpanel/breakerpanel/panel/panelredis"
)

// No peer has an adapter for pgx or go-redis.

// emptyPostgres is a socket that has its answer ready as soon as it is asked. A pool
// of pgx cannot be made to do less.
type emptyPostgres struct {
	net.Conn
	login, answer []byte
	unread        bytes.Reader
}

func newEmptyPostgres(rows int) *emptyPostgres {
	encode := func(messages ...pgproto3.BackendMessage) (wire []byte) {
		for _, m := range append(messages, &pgproto3.ReadyForQuery{TxStatus: 'I'}) {
			wire, _ = m.Encode(wire)
		}
		return wire
	}
	answer := []pgproto3.BackendMessage{&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{DataTypeOID: pgtype.Int4OID}}}}
	for range rows {
		answer = append(answer, &pgproto3.DataRow{Values: [][]byte{{'1'}}})
	}
	return &emptyPostgres{
		login: encode(&pgproto3.AuthenticationOk{}, &pgproto3.ParameterStatus{Name: "client_encoding", Value: "UTF8"},
			&pgproto3.ParameterStatus{Name: "standard_conforming_strings", Value: "on"}),
		answer: encode(append(answer, &pgproto3.CommandComplete{CommandTag: []byte("SELECT")})...),
	}
}

func (s *emptyPostgres) Write(p []byte) (int, error) {
	if s.unread.Reset(s.answer); p[0] != 'Q' {
		s.unread.Reset(s.login)
	}
	return len(p), nil
}

func (s *emptyPostgres) Read(p []byte) (int, error) { return s.unread.Read(p) }
func (*emptyPostgres) SetDeadline(time.Time) error  { return nil }
func (*emptyPostgres) Close() error                 { return nil }

type pgxPool interface {
	Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
	Query(context.Context, string, ...any) (pgx.Rows, error)
}

func BenchmarkPgx(b *testing.B) {
	for _, s := range []struct {
		name string
		rows int
	}{{"exec", 0}, {"1row", 1}, {"1000rows", 1000}} {
		config, err := pgxpool.ParseConfig("postgres://127.0.0.1?sslmode=disable&default_query_exec_mode=simple_protocol")
		if err != nil {
			b.Fatal(err)
		}
		config.ConnConfig.DialFunc = func(context.Context, string, string) (net.Conn, error) { return newEmptyPostgres(s.rows), nil }
		pool, err := pgxpool.NewWithConfig(b.Context(), config)
		if err != nil {
			b.Fatal(err)
		}
		defer pool.Close()
		compareWrappers[pgxPool](b, s.name, pool, func(ctx context.Context, db pgxPool) func() error {
			const query = "select id from users"
			if s.rows == 0 {
				return func() error { _, err := db.Exec(ctx, query); return err }
			}
			return func() error {
				rows, _ := db.Query(ctx, query)
				for rows.Next() {
				}
				return rows.Err()
			}
		}, wrapper[pgxPool]{ours, func(b *testing.B, _ pgxPool) pgxPool { return panelpgx.Wrap(adapterPanel(b), "b", pool) }})
	}
}

// emptyRedis is a last hook, which answers every command at once.
type emptyRedis struct{}

func (emptyRedis) DialHook(next redis.DialHook) redis.DialHook { return next }

func (emptyRedis) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(context.Context, redis.Cmder) error { return nil }
}

func (emptyRedis) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(context.Context, []redis.Cmder) error { return nil }
}

func BenchmarkRedis(b *testing.B) {
	const node = "127.0.0.1:1" // It is never dialled.
	alone, cluster := &redis.Options{Addr: node}, &redis.ClusterOptions{ClusterSlots: func(context.Context) ([]redis.ClusterSlot, error) {
		return []redis.ClusterSlot{{End: 16383, Nodes: []redis.ClusterNode{{Addr: node}}}}, nil
	}}
	empty := func(b *testing.B, client redis.UniversalClient) redis.UniversalClient {
		if cluster, ok := client.(*redis.ClusterClient); ok {
			cluster.OnNewNode(func(node *redis.Client) { node.AddHook(emptyRedis{}) })
		} else {
			client.AddHook(emptyRedis{})
		}
		b.Cleanup(func() { client.Close() })
		return client
	}
	for scene, use := range map[string]func(context.Context, redis.UniversalClient) func() error{
		"get": func(ctx context.Context, rdb redis.UniversalClient) func() error {
			return func() error { return rdb.Get(ctx, "key").Err() }
		},
		"pipeline": func(ctx context.Context, rdb redis.UniversalClient) func() error {
			pipe := rdb.Pipeline()
			return func() error {
				for range 10 {
					pipe.Get(ctx, "key")
				}
				_, err := pipe.Exec(ctx)
				return err
			}
		},
	} {
		compareWrappers(b, scene, empty(b, redis.NewClient(alone)), use,
			wrapper[redis.UniversalClient]{ours, func(b *testing.B, _ redis.UniversalClient) redis.UniversalClient {
				return empty(b, panelredis.NewClient(adapterPanel(b), "b", alone))
			}})
		compareWrappers(b, scene+",cluster", empty(b, redis.NewClusterClient(new(*cluster))), use,
			wrapper[redis.UniversalClient]{ours, func(b *testing.B, _ redis.UniversalClient) redis.UniversalClient {
				return empty(b, panelredis.NewClusterClient(adapterPanel(b), "b", cluster))
			}})
	}
}
