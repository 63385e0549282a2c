package panel

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/metrics"
)

// maxLogLines is how many calls of one request are logged.
const maxLogLines = 1000

// events is a set of Hystrix's event names, in the order that it prints them.
type events uint16

const (
	eventSuccess events = 1 << iota
	eventFailure
	eventTimeout
	eventBadRequest
	eventShortCircuited
	eventThreadPoolRejected
	eventSemaphoreRejected
	eventFallbackSuccess
	eventFallbackFailure
	eventFallbackRejection
	eventFallbackMissing
	eventFromCache
	eventCancelled
	eventCollapsed
)

func (e events) String() string {
	var names []string
	for i, name := range []string{
		"SUCCESS", "FAILURE", "TIMEOUT", "BAD_REQUEST", "SHORT_CIRCUITED", "THREAD_POOL_REJECTED",
		"SEMAPHORE_REJECTED", "FALLBACK_SUCCESS", "FALLBACK_FAILURE", "FALLBACK_REJECTION",
		"FALLBACK_MISSING", "RESPONSE_FROM_CACHE", "CANCELLED", "COLLAPSED",
	} {
		if e&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	if names == nil {
		return "Executed" // It is still running.
	}
	return strings.Join(names, ", ")
}

func eventOf(o Outcome, callerLeft bool, isolation conf.Isolation) events {
	switch {
	case o == Ignored && callerLeft:
		return eventCancelled
	case o == Shed && isolation == conf.IsolationInline:
		return eventSemaphoreRejected
	}
	return [...]events{
		Success: eventSuccess, Failure: eventFailure, Timeout: eventTimeout,
		Ignored: eventBadRequest, Rejected: eventShortCircuited, Shed: eventThreadPoolRejected,
	}[o]
}

func fallbackEvent(result metrics.Counter) events {
	switch result {
	case metrics.FallbackSuccesses:
		return eventFallbackSuccess
	case metrics.FallbackRejections:
		return eventFallbackRejection
	}
	return eventFallbackFailure
}

type requestLog struct {
	mu    sync.Mutex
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
	alike := map[logLine]*merged{}
	s.log.mu.Lock()
	for _, line := range s.log.lines {
		key := logLine{id: line.id, events: line.events}
		if alike[key] == nil {
			alike[key] = &merged{logLine: key}
			order = append(order, alike[key])
		}
		alike[key].count++
		alike[key].took += line.took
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
