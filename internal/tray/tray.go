// Package tray holds items for a short while without a lock. What is not taken
// back in time is swept away, by one timer that runs only while items arrive.
package tray

import (
	"sync/atomic"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/stripe"
)

const (
	rows    = 128
	rowSize = 8 // pointers in a cache line
)

// Tray is safe for concurrent use.
type Tray[T any] struct {
	slots  []atomic.Pointer[T]
	armed  atomic.Bool
	closed atomic.Bool
	timer  *time.Timer
	delay  time.Duration
	swept  func(*T)
}

// Slot is where an item was put.
type Slot uint16

// New returns a tray that passes each item to swept at most delay after it was
// put, unless it was taken back.
func New[T any](delay time.Duration, swept func(*T)) *Tray[T] {
	t := &Tray[T]{slots: make([]atomic.Pointer[T], rows*rowSize), delay: delay, swept: swept}
	t.timer = time.AfterFunc(time.Hour, t.sweep)
	t.timer.Stop()
	return t
}

// Put adds an item. If its row is full or the tray closed, it is swept at once.
func (t *Tray[T]) Put(item *T) Slot {
	first := row()
	for slot := first; slot < first+rowSize; slot++ {
		if t.slots[slot].CompareAndSwap(nil, item) {
			// Read after the swap: a sweep that disarms first then finds the item.
			if !t.armed.Load() {
				t.arm()
			}
			return slot
		}
	}
	t.swept(item)
	return first
}

// Remove takes the item back, if it is still in its slot.
func (t *Tray[T]) Remove(slot Slot, item *T) {
	t.slots[slot].CompareAndSwap(item, nil)
}

// Take removes an item from the calling goroutine's row, or returns nil.
func (t *Tray[T]) Take() *T {
	first := row()
	for slot := first; slot < first+rowSize; slot++ {
		if item := t.take(slot); item != nil {
			return item
		}
	}
	return nil
}

// Close sweeps now, and from now on at every Put.
func (t *Tray[T]) Close() {
	t.closed.Store(true)
	t.timer.Stop()
	t.sweep()
}

func row() Slot { return Slot(stripe.Hint(0)%rows) * rowSize }

func (t *Tray[T]) take(slot Slot) *T {
	if t.slots[slot].Load() == nil {
		return nil
	}
	return t.slots[slot].Swap(nil)
}

func (t *Tray[T]) arm() {
	if !t.armed.CompareAndSwap(false, true) {
		return
	}
	if t.closed.Load() {
		t.sweep()
		return
	}
	t.timer.Reset(t.delay)
}

func (t *Tray[T]) sweep() {
	t.armed.Store(false)
	for slot := range Slot(len(t.slots)) {
		if item := t.take(slot); item != nil {
			t.swept(item)
		}
	}
}
