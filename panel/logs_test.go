package panel_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

// lines returns what has been logged, without the times.
func (r *rig) lines() (lines []string) {
	for line := range strings.Lines(r.logged()) {
		if _, rest, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.Contains(rest, " warning=") {
			lines = append(lines, rest)
		}
	}
	return lines
}

func (r *rig) lastLine() string {
	lines := r.lines()
	return lines[len(lines)-1]
}

func TestALongOutageTakesTwoLines(t *testing.T) {
	scenario(t, "", func(r *rig) {
		r.times(3, errDown)
		equal(r, r.lastLine(), `level=WARN msg="circuit opened" breaker=b cause=max-failures reason="3 failures in a row" last_error=down`)
		for range 360 {
			r.pass(10 * time.Second)
			r.times(2, errors.New("still down"))
		}
		r.pass(10 * time.Second)
		r.times(1, nil)
		equal(r, r.lastLine(), `level=INFO msg="circuit closed" breaker=b cause=probe-succeeded reason="a probe succeeded" `+
			`lasted=1h0m10s refused=360 last_error="still down"`)
		equal(r, len(r.lines()), 2)
	})
}

func TestABriefOutageTakesTwoLinesToo(t *testing.T) {
	scenario(t, "force = closed", func(r *rig) {
		r.b.Trip()
		r.b.Reset()
		equal(r, len(r.lines()), 2)
		contains(r, r.lines()[0], "circuit opened", "shadow=true")
		contains(r, r.lines()[1], "circuit closed")
	})
}

func TestTheEndOfAFilesForceHasNoLength(t *testing.T) {
	scenario(t, "force = open", func(r *rig) {
		r.reload("")
		equal(r, r.lastLine(), `level=INFO msg="circuit closed" breaker=b cause=release reason="force released"`)
	})
}

func TestFlappingTakesFewLinesAndItsEndIsLogged(t *testing.T) {
	for _, spell := range []time.Duration{500 * ms, 15 * time.Second} {
		for _, last := range []string{"circuit closed", "circuit opened"} {
			scenario(t, "", func(r *rig) {
				changes := 0
				for end := time.Now().Add(time.Hour); time.Now().Before(end); changes += 2 {
					r.b.Trip()
					time.Sleep(spell)
					r.b.Reset()
					time.Sleep(spell)
				}
				if last == "circuit opened" {
					r.b.Trip()
					changes++
				}
				r.pass(3 * spell)
				contains(r, r.lastLine(), last)
				between(r, len(r.lines()), 5, 18)
				equal(r, sumOf("changes", r.lines()), changes)

				r.pass(time.Hour) // After a calm, lines come at once again.
				before := len(r.lines())
				r.b.Reset()
				r.b.Trip()
				r.b.Reset()
				between(r, len(r.lines())-before, 2, 3)
			})
		}
	}
}

// sumOf adds up an attribute, which is 1 in a line that lacks it.
func sumOf(attribute string, lines []string) (sum int) {
	pattern := regexp.MustCompile(" " + attribute + `=(\d+)`)
	for _, line := range lines {
		n := 1
		if match := pattern.FindStringSubmatch(line); match != nil {
			n, _ = strconv.Atoi(match[1])
		}
		sum += n
	}
	return sum
}

func TestManyBreakersShareLines(t *testing.T) {
	scenario(t, "reset-timeout = 1h", func(r *rig) {
		const hosts = 9999
		everyBreaker := func(act func(*panel.Breaker)) []string {
			before := len(r.lines())
			for i := range hosts {
				act(r.p.Breaker(fmt.Sprint("hooks/", i)))
			}
			act(r.b)
			r.pass(time.Minute) // the longest gap between lines
			return r.lines()[before:]
		}
		opened := everyBreaker((*panel.Breaker).Trip)
		between(r, len(opened), 1, 24)
		equal(r, sumOf("count", opened), hosts+1)
		contains(r, r.lastLine(), `msg="circuits opened"`, `breakers="[b hooks/`, "first.cause=trip")

		closed := everyBreaker((*panel.Breaker).Reset)
		between(r, len(closed), 1, 24)
		equal(r, sumOf("count", closed), hosts+1)
		contains(r, r.lastLine(), `msg="circuits closed"`)
		for _, id := range regexp.MustCompile(`hooks/\d+`).FindAllString(strings.Join(opened, " "), -1) {
			if !regexp.MustCompile(id + `\b`).MatchString(strings.Join(closed, " ")) {
				r.Error("the log leaves", id, "open")
			}
		}
	})
}

func TestManyFlappingBreakersTakeFewLines(t *testing.T) {
	scenario(t, "", func(r *rig) {
		for i := range 6000 { // ten minutes
			b := r.p.Breaker(fmt.Sprint("hooks/", i%200))
			if time.Sleep(100 * ms); i/200%2 == 0 {
				b.Trip()
			} else {
				b.Reset()
			}
		}
		r.pass(2 * time.Minute)
		between(r, len(r.lines()), 20, 70) // for 6,000 transitions
		contains(r, r.lastLine(), "closed")
	})
}

func TestCloseLogsWhatWasHeldBack(t *testing.T) {
	scenario(t, "", func(r *rig) {
		for range 10 {
			r.b.Reset()
			r.b.Trip()
			synctest.Wait()
		}
		equal(r, len(r.lines()), 4)
		equal(r, took(r.p.Close), 0)
		contains(r, r.log.String(), "changes=15") // without waiting for any goroutine
		contains(r, r.lastLine(), "circuit opened")
	})
}

// handlerFunc is a log handler that hears of every message.
type handlerFunc func(message string)

func (handlerFunc) Enabled(context.Context, slog.Level) bool { return true }
func (h handlerFunc) WithAttrs([]slog.Attr) slog.Handler     { return h }
func (h handlerFunc) WithGroup(string) slog.Handler          { return h }

func (h handlerFunc) Handle(_ context.Context, r slog.Record) error {
	h(r.Message)
	return nil
}

func TestAStuckOrBrokenLoggerHarmsNothing(t *testing.T) {
	heard := make(chan string, 10)
	scenario(t, "", func(r *rig) {
		r.b.Trip()
		synctest.Wait()
		equal(r, took(func() {
			r.b.Reset()
			r.times(3, errDown)
			r.state(panel.Open)
			r.b.Reset()
		}), 0)
		equal(r, took(r.p.Close), 100*ms)
		r.pass(time.Hour)
		equal(r, len(heard), 4)
	}, panel.WithLogger(slog.New(handlerFunc(func(message string) {
		heard <- message
		time.Sleep(time.Minute)
		panic("the disk is full")
	}))))
}

func TestSecretsInURLsStayOutOfLogsStatusesAndEvents(t *testing.T) {
	scenario(t, "", func(r *rig) {
		failure := &url.Error{Op: "Get", URL: "https://ann:s3cret@example.com/v1?key=s3cret", Err: errDown}
		equal[error](r, r.do(returning(failure)), failure) // The caller's own error is untouched.
		r.times(2, failure)
		status := r.b.Status()
		encoded, err := json.Marshal(status.History)
		r.is(err, nil)
		all := fmt.Sprintf("%s %+v %+v %s", r.logged(), status, r.lastEvent(), encoded)
		equal(r, strings.Contains(all, "s3cret"), false)
		equal(r, strings.Count(all, "https://REDACTED@example.com/v1?REDACTED"), 3)
		r.is(status.History[0].Err, failure, errDown)

		r.b.Reset()
		r.times(3, errDown)
		equal(r, r.lastEvent().Err, errDown)
	})
}
