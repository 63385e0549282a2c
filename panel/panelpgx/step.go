package panelpgx

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/puddle/v2"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/sqlcall"
)

// step is one call: a statement, a batch, a copy, Ping, Prepare, Acquire, Begin or Commit.
type step struct {
	call adapter.Call
	// caller is the caller's context, and ctx also ends at our timeouts.
	caller, ctx context.Context
	pool        *Pool
	on          querier // nil until the step has a connection
	wait        wait
	interrupter interrupter
	session     *session
	own         session // what session points to, unless the step is on a held connection
	releases    bool    // the connection goes back when the step ends
	wasClosed   bool    // the connection was closed when the step began
	ended       bool
}

// begin asks the breaker for a new step. Its statements, if any, tell whether it may be refused.
func (st *statements) begin(ctx context.Context, o adapter.Options, sql ...string) (*step, error) {
	s := new(step)
	return s, st.beginIn(ctx, s, o, sql...)
}

// beginIn is begin for a step that is part of a larger value, which saves an allocation.
func (st *statements) beginIn(ctx context.Context, s *step, o adapter.Options, sql ...string) error {
	s.pool, s.on, s.session = st.pool, st.on, st.held
	switch {
	case st.held == nil:
		s.session, s.releases = &s.own, true
		o |= st.pool.optionsFor(sql) | adapter.MayStream // which lets the wait for a connection make progress
	case st.held.aborted && st.held.conn != nil:
		return sqlcall.ErrAborted
	default:
		s.wasClosed = st.held.isClosed()
		o |= adapter.Continues
	}
	if err := s.call.Begin(ctx, st.pool.breaker, o|adapter.Kept); err != nil {
		return err
	}
	s.caller = s.call.Untimed()
	s.ctx = s.caller
	return nil
}

// try gets a connection if the step has none, and does its work.
func (s *step) try(work func(context.Context, querier) error) error {
	return s.attempt(false, work)
}

// attempt is try with a choice: unfinished says that the work returns before its answer begins.
func (s *step) attempt(unfinished bool, work func(context.Context, querier) error) error {
	returned := false
	defer s.releaseUnless(&returned)
	err := s.call.Try(func(ctx context.Context) (a adapter.Attempt) {
		if s.ctx, a.Unfinished = ctx, unfinished; s.on == nil {
			if s.own.conn, a.Err = s.acquire(ctx); a.Err != nil {
				return a
			}
			s.on = s.own.conn
		}
		if s.isTimedOut() {
			a.Err = ctx.Err()
			return a
		}
		if s.session.conn != nil {
			s.startInterrupter()
		}
		a.Err = work(s.caller, s.on)
		s.stopInterrupterIfIdle()
		return a
	})
	returned = true
	return err
}

// releaseUnless ends the step after a panic in users' code, such as a Scanner.
func (s *step) releaseUnless(returned *bool) {
	if !*returned {
		s.call.Withdraw()
		_ = s.end(nil)
	}
}

// handOver leaves the connection to a transaction or a Conn.
func (s *step) handOver() { s.releases = false }

// end counts the step, and returns its error as the caller should see it.
func (s *step) end(err error) error {
	if s.ended {
		return s.call.Err(err)
	}
	s.ended = true
	s.stopInterrupter()
	verdict := s.note(err)
	if verdict == adapter.Failure && s.isTimedOut() && !errors.Is(s.call.Err(err), panel.ErrTimeout) {
		err = fmt.Errorf("%w: %w", panel.ErrTimeout, err) // It was attempt-timeout, whose error pgx has kept in the rows.
	}
	if s.releases {
		s.session.release()
	}
	return s.call.End(verdict, err)
}

// endUncounted is end for a step that is counted only if it fails.
func (s *step) endUncounted(err error) error {
	if err != nil {
		return s.end(err)
	}
	s.call.Withdraw()
	return s.call.End(adapter.Success, nil)
}

// note judges a result, and records it for the steps that follow.
func (s *step) note(err error) adapter.Verdict {
	verdict, session := adapter.Success, s.session
	if err != nil {
		if verdict = s.judge(err); verdict != adapter.Success && session.conn != nil && s.isTimedOut() {
			s.interrupted()
		}
	}
	if verdict == adapter.Success {
		session.answered = true
		s.pool.queue.noteAnswer()
	}
	if probe := session.probe; probe != nil {
		session.probe = nil
		sqlcall.SettleProbe(s.caller, probe, &s.call, verdict, err)
	}
	return verdict
}

func (s *step) isTimedOut() bool { return s.ctx.Err() != nil && !sqlcall.HasEnded(s.caller) }

// judge says what an error shows of the database, given what became of the connection.
func (s *step) judge(err error) adapter.Verdict {
	verdict, answered := sqlcall.Judge(err)
	switch {
	case s.on == nil && !errors.Is(err, puddle.ErrClosedPool):
		return sqlcall.JudgeConnect(err)
	case s.wasClosed, s.session.conn == nil: // The caller goes on with what has ended.
		return adapter.Ignored
	case verdict != adapter.Failure, s.ctx.Err() != nil:
	case !s.session.isClosed():
		// pgx closes a connection whenever it loses the server. So this error, unless
		// it is the server's, is about the caller's arguments or destinations.
		if !answered {
			return adapter.Ignored
		}
	case !s.session.answered && s.mayHaveDiedInPool():
		return adapter.Ignored // If the server is not well, a new connection will show it.
	}
	return verdict
}

// mayHaveDiedInPool reports whether a lost connection was an old one. It may have
// no mark if only the original pool has used it, but then it cannot be new unless
// the pool has made one since the last loss.
func (s *step) mayHaveDiedInPool() bool {
	made := s.pool.next.Stat().NewConnsCount()
	return s.session.conn.Conn().PgConn().CustomData()[pooledKey] != nil || s.pool.connsAtLastLoss.Swap(made) == made
}

// interrupted is called when our timeout has broken off the step. Nobody knows what
// the session now holds, so its connection is closed if pgx has not done that.
func (s *step) interrupted() {
	_ = s.session.conn.Conn().Close(s.ctx)
	s.session.aborted = true
}
