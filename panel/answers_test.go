package panel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

var errDuplicate = &pgconn.PgError{Severity: "ERROR", Code: "23505"}

type sdkError struct {
	error
	StatusCode int
}

// The tests in tests/answers use the errors of more clients.
func TestOrdinaryAnswersAreNoFailures(t *testing.T) {
	var (
		success, failure, ignored = panel.Totals{Successes: 1}, panel.Totals{Failures: 1}, panel.Totals{Ignored: 1}
		refused                   = &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	)
	for _, test := range []struct {
		err  error
		want panel.Totals
	}{
		{sql.ErrNoRows, success}, {pgx.ErrNoRows, success}, {pgx.ErrTooManyRows, success}, {errDuplicate, success},
		{&pgconn.PgError{Severity: "FATAL", Code: "57P01"}, failure}, {&pgconn.PgError{Code: "25006"}, failure},
		{status.Error(codes.NotFound, ""), success}, {status.Error(codes.Unavailable, ""), failure},
		{status.Error(codes.ResourceExhausted, ""), failure}, {status.Error(codes.Canceled, ""), ignored},
		{panel.HTTPStatus(404), success}, {panel.HTTPStatus(429), failure}, {panel.HTTPStatus(500), failure},
		{sdkError{errDown, 404}, success}, {sdkError{errDown, 502}, failure}, {sdkError{errDown, 200}, failure},
		{errDown, failure}, {refused, failure}, {(*pgconn.PgError)(nil), failure},

		{fmt.Errorf("user 7: %w", fmt.Errorf("query: %w", errDuplicate)), success},
		{fmt.Errorf("%w: %w", errNotFound, sql.ErrNoRows), success},
		{fmt.Errorf("%w, and then %w", sql.ErrNoRows, errDown), failure},
		{fmt.Errorf("%w, and then %w", refused, sql.ErrNoRows), failure},
		{fmt.Errorf("%w, and then %w", io.EOF, sql.ErrNoRows), failure},
		{fmt.Errorf("%w: %w", panel.ErrOpen, sql.ErrNoRows), failure},
		{errors.Join(sql.ErrNoRows, errDuplicate), success},
		{errors.Join(sql.ErrNoRows, errDown), failure}, {errors.Join(errDown, sql.ErrNoRows), failure},
	} {
		for name, want := range map[string]panel.Totals{"adaptive": test.want, "standard": failure, "classified": test.want} {
			settings, opts := "preset = standard", []panel.Option(nil)
			switch name {
			case "adaptive":
				settings = ""
			case "classified":
				opts = append(opts, panel.WithClassifier(panel.OrdinaryAnswers))
			}
			b := newRig(t, parse(t, "circuit-breaker.b {"+settings+"}"), opts...).b
			err := b.Do(t.Context(), func(context.Context) error { return test.err })
			if got := b.Status().Totals; got != want || !errors.Is(err, test.err) {
				t.Errorf("%s: %#v counts as %+v, want %+v", name, test.err, got, want)
			}
		}
	}
}

func TestUsersAndAdaptersOverruleOrdinaryAnswers(t *testing.T) {
	strict := panel.WithClassifier(func(_ string, err error) panel.Outcome {
		if errors.Is(err, errDuplicate) {
			return panel.Failure
		}
		return panel.NoOpinion
	})
	b := newRig(t, parse(t, "circuit-breaker.b.ignored-errors = [sql.ErrNoRows]"), strict).b
	for _, err := range []error{sql.ErrNoRows, errDuplicate} {
		_ = b.Do(t.Context(), func(context.Context) error { return err })
	}
	call, _ := adapter.Begin(t.Context(), b, 0)
	_ = call.End(adapter.Failure, panel.HTTPStatus(404))
	if got, want := b.Status().Totals, (panel.Totals{Ignored: 1, Failures: 2}); got != want {
		t.Errorf("the totals are %+v, want %+v", got, want)
	}
}

func TestOfOrdinaryAnswersOnlyConflictsAreRetried(t *testing.T) {
	scenarioWith(t, parse(t, "circuit-breaker.b.max-attempts = 3"), func(r *rig) {
		for err, want := range map[error]int{
			sql.ErrNoRows: 1, errDuplicate: 1, errDown: 3, &pgconn.PgError{Code: "40001"}: 3, status.Error(codes.Aborted, ""): 3,
		} {
			attempts := 0
			_ = r.b.Do(r.Context(), func(context.Context) error { attempts++; return err })
			if attempts != want {
				r.Errorf("%v was tried %d times, want %d", err, attempts, want)
			}
		}
	})
}

func TestAReadOnlyDatabaseOpensNothing(t *testing.T) {
	b := newRig(t, nil).b
	for range 100 {
		_ = b.Do(t.Context(), func(context.Context) error { return &pgconn.PgError{Code: "25006"} })
	}
	if s := b.Status(); s.Totals.Failures != 100 || s.State != panel.Closed {
		t.Errorf("it is %v after %+v", s.State, s.Totals)
	}
}

func BenchmarkOrdinaryAnswers(b *testing.B) {
	for name, err := range map[string]error{
		"unknown": errDown, "network": &net.OpError{Op: "dial", Err: errDown}, "no rows": fmt.Errorf("user: %w", pgx.ErrNoRows),
		"duplicate": errDuplicate, "gRPC": status.Error(codes.NotFound, ""), "HTTP": panel.HTTPStatus(404),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				panel.OrdinaryAnswers("", err)
			}
		})
	}
}
