// Package shortlist holds items for a short while without a lock. An item that
// is not taken back in time expires. One timer serves all items, and runs only
// while they arrive.
package shortlist

import (
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/stripe"
)

const (
	rows    = 128
	rowSize = 8 // pointers in a cache line
)

// List is safe for concurrent use.
type List[T any] struct {
	items  []atomic.Pointer[T]
	armed  atomic.Bool
	closed atomic.Bool
	timer  *time.Timer
	delay  time.Duration
	expire func(*T)
}

// Index is where an item was put.
type Index uint16

// New returns a list that passes each item to expire at most delay after it was
// put, unless it was taken back.
func New[T any](delay time.Duration, expire func(*T)) *List[T] {
	l := &List[T]{items: make([]atomic.Pointer[T], rows*rowSize), delay: delay, expire: expire}
	l.timer = time.AfterFunc(time.Hour, l.sweep)
	l.timer.Stop()
	return l
}

// Put adds an item. If its row is full or the list closed, it expires at once.
func (l *List[T]) Put(item *T) Index {
	first := row()
	for i := first; i < first+rowSize; i++ {
		if l.items[i].CompareAndSwap(nil, item) {
			// A sweep clears armed before it looks at the items. So either it finds
			// this item, or this check sets the timer again.
			if !l.armed.Load() {
				l.arm()
			}
			return i
		}
	}
	l.expire(item)
	return first
}

// Remove takes the item back, if it is still in the list.
func (l *List[T]) Remove(i Index, item *T) {
	l.items[i].CompareAndSwap(item, nil)
}

// Take removes an item from the calling goroutine's row, or returns nil.
func (l *List[T]) Take() *T {
	first := row()
	for i := first; i < first+rowSize; i++ {
		if item := l.take(i); item != nil {
			return item
		}
	}
	return nil
}

// Close expires all items, and from now on each one as it is put.
func (l *List[T]) Close() {
	l.closed.Store(true)
	l.timer.Stop()
	l.sweep()
}

func row() Index { return Index(stripe.Hint(0)%rows) * rowSize }

func (l *List[T]) take(i Index) *T {
	if l.items[i].Load() == nil {
		return nil
	}
	return l.items[i].Swap(nil)
}

func (l *List[T]) arm() {
	if !l.armed.CompareAndSwap(false, true) {
		return
	}
	if l.closed.Load() {
		l.sweep()
		return
	}
	l.timer.Reset(l.delay)
}

func (l *List[T]) sweep() {
	l.armed.Store(false)
	for i := range Index(len(l.items)) {
		if item := l.take(i); item != nil {
			l.expire(item)
		}
	}
}
