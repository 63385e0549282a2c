package panel

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/circuit"
	"github.com/breakerpanel/breakerpanel/internal/gate"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
	"github.com/breakerpanel/breakerpanel/internal/redact"
)

type newsKind uint8

const (
	circuitOpened newsKind = iota
	limitSet
	circuitClosed
	limitLifted
)

// logMessages are for one breaker, and for several.
var logMessages = [...]struct{ one, many string }{
	circuitOpened: {"circuit opened", "circuits opened"},
	limitSet:      {"concurrency limit set", "concurrency limits set"},
	circuitClosed: {"circuit closed", "circuits closed"},
	limitLifted:   {"concurrency limit lifted", "concurrency limits lifted"},
}

func (k newsKind) isTrouble() bool { return k == circuitOpened || k == limitSet }

// news is the latest change of a circuit or a limit.
type news struct {
	topic  *topic
	id     string
	kind   newsKind
	cause  circuit.Cause
	reason string
	time   time.Time
	shadow bool
	// changes counts those since the last line, this one included.
	changes int
	// err is the last error of the trouble, which began at began, after refusedBefore refusals.
	err                    error
	began                  time.Time
	refusedBefore, refused uint64
}

func (n *news) add(b *Breaker, t gate.Transition) {
	switch {
	case t.Cause == circuit.CauseLimit:
		n.kind = limitSet
	case t.Cause == circuit.CauseLimitLifted:
		n.kind = limitLifted
	case t.To == circuit.Closed:
		n.kind = circuitClosed
	default:
		n.kind = circuitOpened
	}
	n.id, n.cause, n.reason, n.time = b.ID(), t.Cause, t.Cause.InWords(t.Streak, t.Timeouts, t.Window, t.Reason), t.Time
	n.shadow, n.refused = b.handle.Gate().Force == ForceClosed, t.Counts.Calls(outcome.Rejected)+t.Counts.Calls(outcome.Shed)
	if n.changes++; n.kind.isTrouble() {
		n.err, n.began, n.refusedBefore = t.Err, t.Time, n.refused
	}
}

func (n *news) noteError(err error) {
	if err != nil {
		n.err = err
	}
}

// eventLine stands for count pieces of news of one kind, and names some of them.
type eventLine struct {
	named []news
	count int
}

// intoLines gives each piece of news a line, in order, if there is room for that
// many. If not, all of a kind share one, unless they are very few. It needs eventLog.mu.
func intoLines(all []news, room int) (lines []eventLine) {
	const veryFew = 3
	var byKind [len(logMessages)][]news
	for _, n := range all {
		byKind[n.kind] = append(byKind[n.kind], n)
	}
	for i, n := range all {
		switch alike := byKind[n.kind]; {
		case alike == nil: // Its kind has had its line.
		case len(all) > room && len(alike) > veryFew:
			lines, byKind[n.kind] = append(lines, newLine(alike)), nil
		default:
			lines = append(lines, newLine(all[i:i+1]))
		}
	}
	return lines
}

// newLine names the breakers whose trouble a reader has been told of, if that is
// over. Of the others it names the shortest ids, so that a service's own
// dependencies are not lost among hosts or tenants.
func newLine(alike []news) eventLine {
	// The first burst of lines can name 200 breakers, and one line may have to report them all as recovered.
	const mostRecovered, mostOthers = 250, 10
	slices.SortStableFunc(alike, func(a, b news) int { return cmp.Compare(len(a.id), len(b.id)) })
	line, recovered, others := eventLine{count: len(alike)}, 0, 0
	for _, n := range alike {
		switch {
		case n.topic.namedInTrouble && !n.kind.isTrouble() && recovered < mostRecovered:
			recovered++
		case others < mostOthers:
			others++
		default:
			continue
		}
		line.named, n.topic.namedInTrouble = append(line.named, n), n.kind.isTrouble()
	}
	return line
}

func (l eventLine) writeTo(logger *slog.Logger) {
	defer func() { _ = recover() }() // There is nowhere to report a logger that panics.
	first, level := &l.named[0], slog.LevelInfo
	if first.kind.isTrouble() || first.changes > 1 {
		level = slog.LevelWarn
	}
	message, attrs := logMessages[first.kind].one, first.attrs()
	if l.count > 1 {
		var ids []string
		for _, n := range l.named {
			ids = append(ids, redact.Text(n.id))
		}
		message = logMessages[first.kind].many
		attrs = []slog.Attr{slog.Int("count", l.count), slog.Any("breakers", ids), slog.GroupAttrs("first", attrs...)}
	}
	logger.LogAttrs(context.Background(), level, message, attrs...)
}

func (n *news) attrs() []slog.Attr {
	attrs := []slog.Attr{slog.String("breaker", redact.Text(n.id)), slog.String("cause", string(n.cause)), slog.String("reason", n.reason)}
	if !n.kind.isTrouble() && !n.began.IsZero() { // One that a file forces open never opened.
		attrs = append(attrs, slog.Duration("lasted", n.time.Sub(n.began).Round(time.Millisecond)), slog.Uint64("refused", n.refused-n.refusedBefore))
	}
	if n.err != nil {
		attrs = append(attrs, slog.String("last_error", redact.Brief(n.err)))
	}
	if n.shadow {
		attrs = append(attrs, slog.Bool("shadow", true))
	}
	if n.changes > 1 {
		attrs = append(attrs, slog.Int("changes", n.changes))
	}
	if late := time.Since(n.time); late >= time.Second {
		attrs = append(attrs, slog.Duration("ago", late.Round(time.Second)))
	}
	return attrs
}
