package panel

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/metrics"
	"github.com/breakerpanel/breakerpanel/internal/outcome"
)

// maxLogLines is how many calls of one request are logged.
const maxLogLines = 1000

// events are what happened to one call. A call with no outcome is still running.
type events struct {
	outcome  outcome.Outcome
	fallback metrics.Counter
	// inline, for a shed call, means that Hystrix would have used a semaphore.
	inline, noFallback, fromCache, collapsed, uncounted bool
}

// String lists Hystrix's names of the events, in the order that it prints them.
func (e events) String() string {
	var names []string
	add := func(name string, happened bool) {
		if happened {
			names = append(names, name)
		}
	}
	add("Executed", e.outcome == outcome.None)
	add(e.outcome.HystrixEvent(), e.outcome != outcome.None && !e.inline)
	add("SEMAPHORE_REJECTED", e.inline)
	add("FALLBACK_SUCCESS", e.fallback == metrics.FallbackSuccesses)
	add("FALLBACK_FAILURE", e.fallback == metrics.FallbackFailures)
	add("FALLBACK_REJECTION", e.fallback == metrics.FallbackRejections)
	add("FALLBACK_MISSING", e.noFallback)
	add("RESPONSE_FROM_CACHE", e.fromCache)
	add("COLLAPSED", e.collapsed)
	return strings.Join(names, ", ")
}

type requestLog struct {
	mu    sync.Mutex // protects lines
	lines []logLine
}

type logLine struct {
	id     string
	events events
	took   time.Duration
}

// add adds a line and returns its number, from 1, or 0 if the log is full.
func (l *requestLog) add(id string, e events) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) == maxLogLines {
		return 0
	}
	if l.lines == nil {
		l.lines = make([]logLine, 0, 4)
	}
	l.lines = append(l.lines, logLine{id: id, events: e})
	return len(l.lines)
}

func (l *requestLog) finish(line int, e events, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines[line-1].events, l.lines[line-1].took = e, took
}

// RequestLog describes the first 1,000 calls of the context's request scope, in
// the order that they began and in Hystrix's format:
//
//	users[SUCCESS][12ms], users[SUCCESS, RESPONSE_FROM_CACHE][0ms]x2, cart[TIMEOUT, FALLBACK_SUCCESS][1001ms]
//
// It is empty outside a scope.
func RequestLog(ctx context.Context) string {
	s := scopeOf(ctx)
	if s == nil {
		return ""
	}
	type merged struct {
		logLine
		count int
	}
	var order []*merged
	alike := map[[2]string]*merged{}
	s.log.mu.Lock()
	for _, line := range s.log.lines {
		key := [2]string{line.id, line.events.String()}
		if m := alike[key]; m != nil && !line.events.uncounted {
			m.count, m.took = m.count+1, m.took+line.took
		} else if !line.events.uncounted {
			alike[key] = &merged{line, 1}
			order = append(order, alike[key])
		}
	}
	s.log.mu.Unlock()

	parts := make([]string, len(order))
	for i, m := range order {
		id := strconv.Quote(m.id) // so that an id cannot forge a line
		parts[i] = fmt.Sprintf("%s[%v][%dms]", id[1:len(id)-1], m.events, m.took.Milliseconds())
		if m.count > 1 {
			parts[i] += "x" + strconv.Itoa(m.count)
		}
	}
	return strings.Join(parts, ", ")
}
