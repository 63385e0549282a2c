package balancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/clock"
)

const (
	defaultValidity, afterError, lookupTimeout = 5 * time.Second, time.Second, 10 * time.Second
	// An answer that expired over staleAfter ago, for lack of calls, may name only
	// backends that have gone. Calls then give the next one staleWait to come.
	staleAfter, staleWait = 30 * time.Second, 250 * time.Millisecond
)

// Follower keeps a pool up to date with a source. It looks only when there are
// calls, so it has no timer and needs no stopping.
type Follower struct {
	Pool *Pool
	// Source is a balance.Source.
	Source func(context.Context) ([]string, time.Duration, error)

	expires atomic.Int64 // a clock reading, or 0 until there is a good answer

	mu      sync.Mutex // protects the fields below
	latest  *lookup
	running bool
	failing bool // it has been logged
}

type lookup struct {
	began time.Duration
	done  chan struct{}
	err   error
}

// Refresh starts a lookup if one is due. It returns an error only if no answer has ever been good.
func (f *Follower) Refresh(ctx context.Context) error {
	expires := time.Duration(f.expires.Load())
	if expires == clock.Never {
		return nil
	}
	now := f.Pool.clock.Now()
	if now < expires {
		return nil
	}
	l := f.start(now, 0)
	var enough <-chan time.Time
	switch wait := l.began + staleWait - now; {
	case expires == 0:
	case now-expires > staleAfter && wait > 0:
		enough = time.After(wait)
	default:
		return nil
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-enough:
	case <-l.done:
		if expires == 0 {
			return l.err
		}
	}
	return nil
}

// FindAnother reports whether a call that could not connect has another backend to try.
// If all have refused it they may have been replaced, so the source is asked early.
func (f *Follower) FindAnother(ctx context.Context, r *Route) bool {
	if r.hasAnother(f.Pool) {
		return true
	} else if time.Duration(f.expires.Load()) == clock.Never {
		return false
	}
	now := f.Pool.clock.Now()
	l := f.start(now, afterError)
	select {
	case <-ctx.Done():
		return false
	case <-time.After(l.began + staleWait - now):
	case <-l.done:
	}
	return r.hasAnother(f.Pool)
}

// start begins a lookup, unless the latest is running or began less than gap ago. It returns the latest.
func (f *Follower) start(now, gap time.Duration) *lookup {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.running && (gap == 0 || now-f.latest.began >= gap) {
		f.latest, f.running = &lookup{began: now, done: make(chan struct{})}, true
		go f.run(f.latest)
	}
	return f.latest
}

func (f *Follower) run(l *lookup) {
	env := f.Pool.dependency.Env
	validFor, err := time.Duration(0), errors.New("the source panicked")
	defer func() { f.finish(l, validFor, err) }()
	defer env.Survive("a source of backends", f.Pool.dependency.ID)
	ctx, cancel := context.WithTimeout(env.Life, lookupTimeout)
	defer cancel()
	var addresses []string
	if addresses, validFor, err = f.Source(ctx); err == nil {
		var members []Member
		if members, err = membersOf(addresses); err == nil {
			f.Pool.Set(members)
		}
	}
}

func (f *Follower) finish(l *lookup, validFor time.Duration, err error) {
	dependency, known := f.Pool.dependency, f.expires.Load() != 0
	if err != nil {
		validFor, l.err = afterError, fmt.Errorf("finding the backends of %q: %w", dependency.ID, err)
	}
	if err == nil || known {
		f.expires.Store(int64(clock.Add(f.Pool.clock.Now(), cmp.Or(max(validFor, 0), defaultValidity))))
	}
	f.mu.Lock()
	firstFailure := err != nil && known && !f.failing
	f.running, f.failing = false, err != nil
	f.mu.Unlock()
	close(l.done)
	if firstFailure && dependency.Env.Life.Err() == nil {
		dependency.Env.Logger.Warn("a lookup of backends failed, so the last good answer stands", "breaker", dependency.ID, "error", err)
	}
}

// membersOf gives one name to all spellings of an address.
func membersOf(addresses []string) ([]Member, error) {
	if len(addresses) == 0 {
		return nil, errors.New("the source has none")
	}
	members := make([]Member, len(addresses))
	for i, address := range addresses {
		if ip, err := netip.ParseAddrPort(address); err == nil && ip.Port() != 0 {
			members[i].Address = ip.String()
			continue
		}
		host, port, _ := net.SplitHostPort(strings.ToLower(address))
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 || !isHostName(host) {
			return nil, fmt.Errorf("expected host:port, such as 10.0.0.1:80, found %.300q", address)
		}
		members[i].Address = fmt.Sprint(host, ":", number)
	}
	return members, nil
}

func isHostName(host string) bool {
	const longest = 254
	return host != "" && len(host) <= longest && !strings.ContainsFunc(host, func(c rune) bool {
		return c <= ' ' || strings.ContainsRune(`/\@?#%:[]`, c)
	})
}
