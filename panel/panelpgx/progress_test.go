package panelpgx_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelpgx"
)

// The timeout of these tests is 10 s, so they run in fake time, with a server in memory.

// serve takes each word of a statement for the time until another row, such as "1s 1s".
func serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	backend := pgproto3.NewBackend(conn, conn)
	if _, err := backend.ReceiveStartupMessage(); err != nil {
		return
	}
	backend.Send(&pgproto3.AuthenticationOk{})
	backend.Send(&pgproto3.ParameterStatus{Name: "client_encoding", Value: "UTF8"})
	backend.Send(&pgproto3.ParameterStatus{Name: "standard_conforming_strings", Value: "on"})
	for {
		backend.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
		_ = backend.Flush()
		message, _ := backend.Receive()
		query, ok := message.(*pgproto3.Query)
		if !ok {
			return
		}
		backend.Send(&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{DataTypeOID: pgtype.Int4OID}}})
		for word := range strings.FieldsSeq(query.String) {
			pause, _ := time.ParseDuration(word)
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				return
			}
			backend.Send(&pgproto3.DataRow{Values: [][]byte{{'1'}}})
			_ = backend.Flush()
		}
		backend.Send(&pgproto3.CommandComplete{CommandTag: []byte("SELECT")})
	}
}

// inFakeTime runs a test on a pool of two. Dials after the first reachable ones hang.
func inFakeTime(t *testing.T, reachable int, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{Rig: at.New(t, "b { preset = adaptive, call-timeout = auto }")}
		config, err := pgxpool.ParseConfig("postgres://127.0.0.1?sslmode=disable&default_query_exec_mode=simple_protocol&pool_max_conns=2")
		r.Is(err, nil)
		dials := make(chan struct{}, reachable)
		config.ConnConfig.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
			select {
			case dials <- struct{}{}:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			client, server := net.Pipe()
			go serve(t.Context(), server)
			return client, nil
		}
		pool, err := pgxpool.NewWithConfig(t.Context(), config)
		r.Is(err, nil)
		t.Cleanup(pool.Close)
		r.db = panelpgx.Wrap(r.Panel, at.ID, pool)
		test(r)
	})
}

func TestCallersWaitWhileThePoolServesThoseAhead(t *testing.T) {
	inFakeTime(t, 2, func(r rig) {
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { r.Is(r.exec(r.db, "8s"), nil) })
			callers.Go(func() { r.Is(collect(r.db.Query(r.Context(), "8s")), nil) })
			callers.Go(func() {
				r.Is(pgx.BeginFunc(r.Context(), r.db, func(tx pgx.Tx) error {
					r.must(tx, "8s")
					return r.exec(tx, "8s")
				}), nil)
			})
		}
		callers.Wait()
		r.Totals(panel.Totals{Successes: 40})
	})
}

func TestOthersAnswersDoNotProlongAWaitForANewConnection(t *testing.T) {
	inFakeTime(t, 1, func(r rig) {
		var others sync.WaitGroup
		defer others.Wait()
		others.Go(func() {
			for range 60 {
				r.must(r.db, "900ms")
			}
		})
		time.Sleep(time.Second)
		took := at.Took(func() { r.Is(r.exec(r.db, "0s"), panel.ErrTimeout) })
		at.Equal(r, took < 15*time.Second, true)
	})
}

func TestNobodyWaitsLongBehindStatementsThatHang(t *testing.T) {
	inFakeTime(t, 100, func(r rig) {
		var callers sync.WaitGroup
		for range 30 {
			callers.Go(func() { r.Is(r.exec(r.db, "1h"), panel.ErrTimeout) })
		}
		at.Equal(r, at.Took(callers.Wait) < 25*time.Second, true)
	})
}

func TestRowsThatAreSkippedAreProgress(t *testing.T) {
	inFakeTime(t, 1, func(r rig) {
		rows, err := r.db.Query(r.Context(), "0s 8s 8s 8s")
		r.Is(err, nil)
		rows.Close()
		r.Is(rows.Err(), nil)
	})
}
