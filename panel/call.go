package panel

import (
	"context"

	"github.com/breakerpanel/breakerpanel/internal/call"
)

// Call runs fn through the breaker and returns what it returns, or one of the
// panel's errors if it did not run or its time was up.
//
// fn's context ends with the caller's. If there is a timeout, it also ends
// then, and when fn returns plain data. A result that may still depend on the
// context, such as a response, rows or a transaction, keeps it. fn may outlive
// Call, so it must not write to the caller's variables.
//
// A panic in fn counts as a failure and is raised again in the caller, as a
// [*PanicError] if it crossed goroutines.
func Call[T any](ctx context.Context, b *Breaker, fn func(context.Context) (T, error)) (T, error) {
	w := call.Work[T]{WithValue: fn}
	if b.handle.Env.Observed.Load() {
		derived, l, wanted := b.panel.startObserving(ctx, b.handle.ID)
		if ctx = derived; wanted {
			return runObserved(ctx, b, l, w, nil)
		}
	}
	if g := b.handle.Gate(); g.Direct {
		return call.RunDirect(ctx, &b.handle, g, w)
	}
	value, r := call.Run(ctx, &b.handle, w)
	return value, r.Err
}

// Do is [Call] for a function with no result.
func (b *Breaker) Do(ctx context.Context, fn func(context.Context) error) error {
	w := call.Work[struct{}]{ErrorOnly: fn}
	if b.handle.Env.Observed.Load() {
		derived, l, wanted := b.panel.startObserving(ctx, b.handle.ID)
		if ctx = derived; wanted {
			_, err := runObserved(ctx, b, l, w, nil)
			return err
		}
	}
	if g := b.handle.Gate(); g.Direct {
		_, err := call.RunDirect(ctx, &b.handle, g, w)
		return err
	}
	_, r := call.Run(ctx, &b.handle, w)
	return r.Err
}

// run puts the hooks, the request log and the fallback around a call.
func run[T any](ctx context.Context, b *Breaker, w call.Work[T], fallback fallbackFunc[T]) (T, error) {
	if b.handle.Env.Observed.Load() {
		derived, l, wanted := b.panel.startObserving(ctx, b.handle.ID)
		if ctx = derived; wanted {
			return runObserved(ctx, b, l, w, fallback)
		}
	}
	return runWithFallback(ctx, b, nil, w, fallback)
}

// runObserved is run after the start hooks.
func runObserved[T any](ctx context.Context, b *Breaker, l listeners, w call.Work[T], fallback fallbackFunc[T]) (T, error) {
	var o observer
	o.begin(ctx, b.panel, &b.handle, l)
	defer o.report()
	w.Notes = o.notes
	return runWithFallback(ctx, b, &o, w, fallback)
}

// runWithFallback tells o of the call and its fallback. Either may be nil.
func runWithFallback[T any](ctx context.Context, b *Breaker, o *observer, w call.Work[T], fallback fallbackFunc[T]) (T, error) {
	value, r := call.Run(ctx, &b.handle, w)
	if o != nil {
		o.note(r)
	}
	if fallback == nil {
		return value, r.Err
	}
	if ref := b.handle.Gate().Ref; ref != nil && !ref.HasFallback.Load() {
		ref.HasFallback.Store(true)
	}
	if r.Err != nil {
		return fallBack(ctx, b, o, fallback, value, r)
	}
	return value, nil
}
