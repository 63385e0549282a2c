package panelhttp

import (
	"context"
	"io"
	"net/http"
	"sync"
)

// reusableBody is a request's body that has no GetBody, on its way to one backend. A
// transport closes the body even if it cannot connect, so Close is put off until it
// is known that no other backend needs it. Its other methods do nothing on nil.
type reusableBody struct {
	next io.ReadCloser

	mu                     sync.Mutex // protects the fields below
	committed, closed      bool       // next is closed as soon as both are set
	begun, reading, broken bool
}

func (b *reusableBody) Read(p []byte) (n int, err error) {
	b.change(func() {
		if b.closed {
			err = http.ErrBodyReadAfterClose
		} else {
			b.committed, b.begun, b.reading = true, true, true
		}
	})
	if err != nil {
		return 0, err
	}
	n, err = b.next.Read(p)
	b.change(func() {
		if !b.closed { // Otherwise Close has cut the Read short.
			b.reading, b.broken = false, err != nil && err != io.EOF
		}
	})
	return n, err
}

func (b *reusableBody) Close() error {
	b.change(func() { b.closed = true })
	return nil
}

// commit says that no other backend will need the body.
func (b *reusableBody) commit() { b.change(func() { b.committed = true }) }

// reclaim reports whether the body is still whole, and if so stops this backend from reading it.
func (b *reusableBody) reclaim() bool {
	whole := true
	b.change(func() {
		if whole = !b.begun; whole {
			b.closed = true
		}
	})
	return whole
}

// isToBlame reports whether the body has failed, or was being waited for when ctx ended.
func (b *reusableBody) isToBlame(ctx context.Context) (blame bool) {
	b.change(func() { blame = b.broken || b.reading && ctx.Err() != nil })
	return blame
}

func (b *reusableBody) change(apply func()) {
	if b == nil {
		return
	}
	b.mu.Lock()
	before := b.committed && b.closed
	apply()
	closeNow := b.committed && b.closed && !before
	b.mu.Unlock()
	if closeNow {
		closeBody(b.next)
	}
}
