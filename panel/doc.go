// Package panel gives a service its circuit breakers. Ask a [Panel] for a
// [Breaker] by id, and run calls through it:
//
//	cfg, err := conf.Load("application.conf")
//	p, err := panel.New(cfg)
//	defer p.Close()
//
//	user, err := panel.Call(ctx, p.Breaker("users"), func(ctx context.Context) (User, error) {
//		return repository.Find(ctx, id)
//	})
//
// # Outcomes
//
// Every call ends in one [Outcome]. Failures and timeouts count against the
// circuit; when a rule says so it opens, and calls get [ErrOpen] without
// running. Later it lets a probe in, whose success closes it. The call that
// trips a breaker returns only once the breaker is open.
//
// With nothing configured, a breaker decides by itself when to open and when to
// probe. It also limits concurrent calls while the dependency is overloaded, and
// those that it sheds get [ErrBulkheadFull].
//
// # Callers can walk away
//
// By default the function runs on another goroutine, and the caller gets
// [ErrTimeout] at its own deadline, or after 10 s if it has none, even if the
// function ignores its context. call-timeout sets another time. The function
// may therefore outlive the call.
//
// So return results through [Call], never through captured variables. Do not
// hand the function anything that is reused after the caller returns, such as a
// *gin.Context or an http.ResponseWriter.
//
// # More
//
// [Breaker.Acquire] is for work that outlives one function. [CallWithFallback]
// supplies a second answer. [Panel.WithRequestScope] turns on the request cache
// ([Cached]) and log ([RequestLog]), and a [Collapser] batches calls.
// [Breaker.Wait] pauses a queue's consumer during an outage. The panel logs outages,
// and [Panel.Subscribe] reports every transition. Packages panelhttp, panelgrpc and
// panelsql protect a client in one line, as do panelpgx and panelredis. Package
// adapter is for wrapping others.
//
// A panel can run under testing/synctest if it is made and closed in the bubble.
package panel
