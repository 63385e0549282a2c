// Package sqlcall is what the adapters for database/sql and pgx share.
package sqlcall

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// ErrAborted is the error of whatever follows a statement that our timeout broke off.
var ErrAborted = fmt.Errorf("an earlier statement was interrupted, so its transaction or session can only be ended: %w", panel.ErrTimeout)

// Judge says what a driver's error shows of the database, and whether it is the
// database's own answer. It takes any other error for a failure.
func Judge(err error) (v adapter.Verdict, answered bool) {
	if errors.Is(err, sql.ErrNoRows) {
		return adapter.Success, true
	}
	for ; err != nil; err = unwrap(err) {
		if kind := answer.OfSQL(err); kind != answer.Unknown {
			return adapter.Verdict(kind.Outcome()), true
		}
	}
	return adapter.Failure, false
}

// unwrap takes the last of joined errors, which pgx makes of its tries to connect.
func unwrap(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && len(joined.Unwrap()) > 0 {
		all := joined.Unwrap()
		return all[len(all)-1]
	}
	return errors.Unwrap(err)
}

// JudgeConnect is Judge for an attempt to connect, in which every error is a failure.
func JudgeConnect(err error) adapter.Verdict {
	if v, _ := Judge(err); v == adapter.Overloaded {
		return v
	}
	return adapter.Failure
}

// HasEnded reports whether a context has ended, without waiting for its timer.
func HasEnded(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && time.Until(deadline) <= 0
}

// SettleProbe gives a Begin that is a probe the result of a step in its transaction.
// A database may begin transactions and yet run nothing, so the first statement
// decides. If Begin gave the probe back, other Begins could keep taking it for ever.
func SettleProbe(caller context.Context, probe, step *adapter.Call, v adapter.Verdict, err error) {
	if HasEnded(caller) && !errors.Is(step.Err(err), panel.ErrTimeout) {
		v, err = adapter.Ignored, nil
	}
	probe.Report(v, err)
}
