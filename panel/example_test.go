package panel_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime/trace"
	"strings"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

func ExampleCall() {
	cfg, err := conf.Parse(`circuit-breaker.prices.max-failures = 2`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	findPrice := func(context.Context) (int, error) { return 0, errors.New("connection refused") }
	ctx, b := context.Background(), p.Breaker("prices")

	for range 3 {
		_, err := panel.Call(ctx, b, findPrice)
		fmt.Println(err)
	}
	// Output:
	// connection refused
	// connection refused
	// circuit breaker "prices" is open
}

func Example_failureRate() {
	cfg, err := conf.Parse(`circuit-breaker.prices { max-failures = off, failure-rate = 50%, minimum-calls = 4 }`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	b := p.Breaker("prices")
	errDown := errors.New("connection refused")

	for _, err := range []error{nil, errDown, nil, errDown} {
		_ = b.Do(context.Background(), func(context.Context) error { return err })
		fmt.Println(b.State())
	}
	// Output:
	// closed
	// closed
	// closed
	// open
}

func Example_bulkhead() {
	cfg, err := conf.Parse(`
		breaker-panel.pools.database.max-concurrent-calls = 1
		circuit-breaker { orders.pool = database, reports.pool = database }`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	err = p.Breaker("reports").Do(context.Background(), func(ctx context.Context) error {
		// The report holds the pool's only slot.
		return p.Breaker("orders").Do(ctx, func(context.Context) error { return nil })
	})
	fmt.Println(errors.Is(err, panel.ErrBulkheadFull))
	// Output: true
}

func Example_retries() {
	cfg, err := conf.Parse(`circuit-breaker.prices { max-attempts = 3, retry-backoff = 1ms }`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	findPrice := func(context.Context) (int, error) { return 0, errors.New("connection refused") }
	b := p.Breaker("prices")

	_, err = panel.Call(context.Background(), b, findPrice)
	status := b.Status()
	fmt.Println(err, status.Totals.Failures, status.Activity.Retries)
	// Output: connection refused 1 2
}

func Example_rateLimit() {
	cfg, err := conf.Parse(`circuit-breaker.geocoder { rate-limit = 60/m, rate-burst = 1 }`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	locate := func(context.Context) error { return nil }
	ctx, b := context.Background(), p.Breaker("geocoder")

	for range 2 {
		if err := b.Do(ctx, locate); errors.Is(err, panel.ErrRateLimited) {
			fmt.Println("try again in", panel.RetryAfter(err).Round(time.Second))
		}
	}
	// Output: try again in 1s
}

func ExampleWithPriority() {
	ctx := context.Background()
	ctx = panel.WithPriority(ctx, panel.Critical)
	fmt.Println(panel.PriorityOf(ctx))
	// Output: critical
}

func ExampleCallWithFallback() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	findPrice := func(context.Context) (int, error) { return 0, errors.New("connection refused") }
	ctx, b := context.Background(), p.Breaker("prices")

	price, err := panel.CallWithFallback(ctx, b, findPrice, func(_ context.Context, cause error) (int, error) {
		fmt.Println("using the list price:", cause)
		return 100, nil
	})
	fmt.Println(price, err)
	// Output:
	// using the list price: connection refused
	// 100 <nil>
}

func Example_countAsFailure() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	findPrice := func(context.Context) (int, error) { return 0, errors.New("connection refused") }
	ctx, b := context.Background(), p.Breaker("prices")
	const lastKnown = 90

	price, err := panel.Call(ctx, b, func(ctx context.Context) (int, error) {
		price, err := findPrice(ctx)
		if err != nil {
			return lastKnown, panel.CountAsFailure
		}
		return price, nil
	})
	fmt.Println(price, err, b.Status().Totals.Failures)
	// Output: 90 <nil> 1
}

func ExampleWithError() {
	errNoSuchUser := errors.New("no such user")
	cfg, err := conf.Parse(`circuit-breaker.users.exception-whitelist = [NoSuchUser]`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg, panel.WithError("NoSuchUser", errNoSuchUser))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	b := p.Breaker("users")

	err = b.Do(context.Background(), func(context.Context) error { return errNoSuchUser })
	fmt.Println(err, b.Status().Totals.Successes)
	// Output: no such user 1
}

func ExampleOrdinaryAnswers() {
	cfg, err := conf.Parse("circuit-breaker.users.preset = standard")
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg, panel.WithClassifier(panel.OrdinaryAnswers))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	b := p.Breaker("users")

	for range 100 {
		_ = b.Do(context.Background(), func(context.Context) error { return panel.HTTPStatus(404) })
	}
	fmt.Println(b.State())
	// Output: closed
}

func ExampleWithClassifier() {
	callersFault := panel.WithClassifier(func(_ string, err error) panel.Outcome {
		if status, ok := errors.AsType[panel.HTTPStatus](err); ok && status < 500 {
			return panel.Success
		}
		return panel.NoOpinion
	})
	p, err := panel.New(nil, callersFault)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	b := p.Breaker("users")

	_ = b.Do(context.Background(), func(context.Context) error { return panel.HTTPStatus(409) })
	fmt.Println(b.Status().Totals.Successes)
	// Output: 1
}

func ExampleWithDefaults() {
	patient := panel.WithDefaults("payments", func(s *conf.Settings) {
		s.CallTimeout = 30 * time.Second
	})
	p, err := panel.New(nil, patient)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	fmt.Println(p.Breaker("payments/refund").Status().Settings.CallTimeout)
	// Output: 30s
}

func ExampleWithCallHook() {
	hook := panel.WithCallHook(func(_ context.Context, call panel.CallInfo) {
		fmt.Println(call.ID, call.Outcome, call.Err)
	})
	p, err := panel.New(nil, hook)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	findPrice := func(context.Context) (int, error) { return 0, errors.New("connection refused") }

	_, _ = panel.Call(context.Background(), p.Breaker("prices"), findPrice)
	// Output: prices failure connection refused
}

func ExampleWithStartHook() {
	traced := panel.WithStartHook(func(ctx context.Context, id string) (context.Context, func(panel.CallInfo)) {
		ctx, task := trace.NewTask(ctx, id)
		return ctx, func(call panel.CallInfo) {
			fmt.Println(id, "ended in", call.Outcome)
			task.End()
		}
	})
	p, err := panel.New(nil, traced)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	_ = p.Breaker("prices").Do(context.Background(), func(context.Context) error { return nil })
	// Output: prices ended in success
}

func ExampleBreaker_Acquire() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	b := p.Breaker("uploads")

	upload := func(ctx context.Context, send func(context.Context) error) error {
		permit, err := b.Acquire(b.WithTimeout(ctx, time.Minute))
		if err != nil {
			return err
		}
		defer permit.Done(errors.New("panic")) // which does nothing after the Done below
		err = send(permit.Context())
		permit.Done(err)
		return err
	}

	err = upload(context.Background(), func(context.Context) error { return nil })
	fmt.Println(err, b.Status().Totals.Successes)
	// Output: <nil> 1
}

func ExampleBreaker_Force() {
	cfg, err := conf.Parse(`circuit-breaker.prices.max-failures = 1`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	findPrice := func(context.Context) (int, error) { return 0, errors.New("connection refused") }
	b := p.Breaker("prices")

	b.Force(panel.ForceClosed)
	for range 3 {
		_, _ = panel.Call(context.Background(), b, findPrice)
	}
	fmt.Println(b.State(), b.Status().Activity.WouldReject)
	// Output: open 2
}

func ExamplePanel_Subscribe() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	var seen sync.WaitGroup
	seen.Add(2)
	onTrip := func(e panel.Event) { fmt.Println(e.ID, "opened:", e.Cause); seen.Done() }
	onReset := func(e panel.Event) { fmt.Println(e.ID, "closed:", e.Cause); seen.Done() }

	stop := p.Subscribe(func(e panel.Event) {
		switch {
		case e.From == e.To:
			fmt.Println(e.ID, e.Cause, e.Reason)
		case e.To == panel.Open:
			onTrip(e)
		case e.To == panel.Closed:
			onReset(e)
		}
	})
	defer stop()

	p.Breaker("prices").Trip()
	p.Breaker("prices").Reset()
	seen.Wait()
	// Output:
	// prices opened: trip
	// prices closed: reset
}

func ExampleCached() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	ctx, b := context.Background(), p.Breaker("users")
	findUser := func(context.Context) (string, error) { return "Ada", nil }

	ctx = p.WithRequestScope(ctx) // once for each request
	for range 3 {
		name, _ := panel.Cached(ctx, b, 7, findUser)
		fmt.Println(name)
	}
	fmt.Println(b.Status().Totals.Successes, "call")
	// Output:
	// Ada
	// Ada
	// Ada
	// 1 call
}

func ExampleRequestLog() {
	cfg, err := conf.Parse("circuit-breaker.cart.force = open")
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	findPrice := func(context.Context) (int, error) { return 0, errors.New("connection refused") }
	ctx := p.WithRequestScope(context.Background())

	_, _ = panel.Call(ctx, p.Breaker("cart"), findPrice)
	line, _, _ := strings.Cut(panel.RequestLog(ctx), "][") // less the time
	fmt.Println(line + "]")
	// Output: cart[SHORT_CIRCUITED, FALLBACK_MISSING]
}

func ExampleCollapser() {
	cfg, err := conf.Parse(`circuit-breaker.users { batch-size = 3, batch-delay = 1m }`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	ctx := context.Background()

	names := panel.NewCollapser(p.Breaker("users"), func(_ context.Context, ids []int) (map[int]string, error) {
		fmt.Println("one query for", len(ids), "users")
		found := map[int]string{}
		for _, id := range ids {
			found[id] = fmt.Sprint("User-", id)
		}
		return found, nil
	})
	var callers sync.WaitGroup
	for id := range 3 {
		callers.Go(func() { fmt.Println(names.Get(ctx, id)) })
	}
	callers.Wait()
	// Unordered output:
	// one query for 3 users
	// User-0 <nil>
	// User-1 <nil>
	// User-2 <nil>
}

func ExampleBreaker_Status() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	findPrice := func(context.Context) (int, error) { return 0, errors.New("connection refused") }
	b := p.Breaker("prices")
	_, _ = panel.Call(context.Background(), b, findPrice)

	status := b.Status()
	fmt.Println(status.State, status.Totals.Failures, status.InFlight, status.Latency.Count)
	// Output: closed 1 0 1
}

func ExamplePanel_Configure() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	err = p.Configure("payments", func(s *conf.Settings) {
		s.Preset = conf.PresetHystrix
		s.CallTimeout = 500 * time.Millisecond
		s.MaxConcurrentCalls = 100
	})
	if err != nil {
		log.Panic(err)
	}
	s := p.Breaker("payments").Status().Settings
	fmt.Println(s.CallTimeout, s.MaxConcurrentCalls, s.MinimumCalls, s.FailureRate, s.ResetTimeout)
	// Output: 500ms 100 20 50 5s
}

func ExampleBreaker_Wait() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	b := p.Breaker("mail")
	b.Trip()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	queue := &mailQueue{waiting: []string{"welcome", "receipt"}, whenEmpty: stop}
	send := func(_ context.Context, message string) error {
		fmt.Println("sent", message)
		return nil
	}
	for b.Wait(ctx) == nil { // until ctx ends or the panel is closed
		message, err := queue.Receive(ctx)
		if err != nil {
			break
		}
		deliver := func(ctx context.Context) error { return send(ctx, message) }
		err = b.Do(ctx, deliver)
		for panel.Refused(err) && b.Wait(ctx) == nil { // It did not run, so keep the message.
			err = b.Do(ctx, deliver)
		}
		queue.Settle(message, err) // Acknowledge it, or have it delivered again.
	}
	// Output:
	// sent welcome
	// sent receipt
}

type mailQueue struct {
	waiting   []string
	whenEmpty func()
}

func (q *mailQueue) Receive(ctx context.Context) (string, error) {
	if len(q.waiting) == 0 {
		q.whenEmpty()
		return "", ctx.Err()
	}
	return q.waiting[0], nil
}

func (q *mailQueue) Settle(_ string, err error) {
	if err == nil {
		q.waiting = q.waiting[1:]
	}
}
