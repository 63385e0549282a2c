package panel

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/breakerpanel/breakerpanel/conf"
)

// Option configures a [Panel].
type Option func(*options)

type options struct {
	logger     *slog.Logger
	names      map[string]func(error) bool
	defaults   []conf.Defaults
	classifier func(id string, err error) Outcome
	hooks      []func(context.Context, CallInfo)
	startHooks []StartHook
	problems   []error
}

// WithError gives a name to the errors that match target under errors.Is, for
// lists such as ignored-errors and retried-errors. A file may put a Java
// package before the name. A name that is given twice stands for both errors.
func WithError(name string, target error) Option {
	return func(o *options) {
		if target == nil {
			o.problems = append(o.problems, fmt.Errorf("panel.WithError(%q): the error is nil", name))
		}
		o.name(name, is(target))
	}
}

// WithErrorType is [WithError] for the errors that match E under errors.As.
func WithErrorType[E error](name string) Option {
	return func(o *options) { o.name(name, isType[E]) }
}

func (o *options) name(name string, match func(error) bool) {
	if earlier := o.names[name]; earlier != nil {
		match = anyOf(earlier, match)
	}
	o.names[name] = match
}

// WithDefaults sets an id's or a group's settings from code. They beat the
// files' default block; files that name the id beat them. The function runs a
// few times in [New] and in each [Panel.Reload], so it should only assign.
func WithDefaults(id string, set func(*conf.Settings)) Option {
	return func(o *options) { o.defaults = append(o.defaults, conf.Defaults{ID: id, Set: set}) }
}

// WithLogger sets where the panel reports circuits that open and close, limits that
// come and go, and what no caller can be told, such as a panic in abandoned work.
// Without it, that is slog.Default().
func WithLogger(logger *slog.Logger) Option {
	return func(o *options) { o.logger = logger }
}

// WithClassifier judges errors for which names are not enough. It is asked
// about each error that no list names, and returns [Success], [Failure],
// [Ignored], or [NoOpinion] to leave the error as it would have counted.
func WithClassifier(classify func(id string, err error) Outcome) Option {
	return func(o *options) { o.classifier = classify }
}

// WithCallHook has hook called after each counted call, with the caller's
// context and on its goroutine, so it should be quick. A panic in it is logged.
func WithCallHook(hook func(context.Context, CallInfo)) Option {
	return func(o *options) { o.hooks = append(o.hooks, hook) }
}

// StartHook is called before a call comes to its breaker. The context that it
// returns replaces the caller's, and must be derived from it. end is called once
// when the call has its outcome, which is [NoOpinion] if the call was not counted.
// Either may be nil. With no end, the panel does not follow the call, which is
// what makes a hook cheap for the calls that it skips.
type StartHook func(ctx context.Context, id string) (_ context.Context, end func(CallInfo))

// WithStartHook adds a hook around every call, as a tracer needs. It runs on the
// caller's goroutine, so it should be quick. A panic in it is logged.
func WithStartHook(hook StartHook) Option {
	return func(o *options) { o.startHooks = append(o.startHooks, hook) }
}
