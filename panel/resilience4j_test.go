package panel_test

import (
	"testing"
	"testing/fstest"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

func resilience4j(t *testing.T, yaml string, test func(r *rig)) {
	t.Helper()
	cfg, err := conf.LoadFS(fstest.MapFS{"application.yml": {Data: []byte("resilience4j:" + yaml)}}, "application.yml")
	if err != nil {
		t.Fatal(err)
	}
	scenarioWith(t, cfg, test)
}

func TestAResilience4jBreakerTripsAndRecovers(t *testing.T) {
	resilience4j(t, `
  circuitbreaker.instances.b:
    slidingWindowSize: 4
    permittedNumberOfCallsInHalfOpenState: 3
    recordExceptions: [org.springframework.web.client.HttpServerErrorException]`, func(r *rig) {
		r.times(10, errDown)
		r.times(2, panel.HTTPStatus(500))
		r.state(panel.Open)
		r.pass(time.Minute)
		r.times(1, panel.HTTPStatus(500))
		r.times(2, nil)
		r.went(panel.Open, panel.HalfOpen, panel.Closed)
	})
}

func TestResilience4jsTimeLimitIsForEachAttempt(t *testing.T) {
	resilience4j(t, `
  timelimiter.instances.b.timeoutDuration: 2s
  retry.instances.b.waitDuration: 0`, func(r *rig) {
		equal(r, took(func() { r.is(r.do(heeding), panel.ErrTimeout) }), 6*time.Second)
		equal(r, r.b.Status().Activity.Retries, 2)
	})
}

func TestResilience4jRetriesWhatItsListsSayAndWaitsAsLong(t *testing.T) {
	resilience4j(t, `
  circuitbreaker.instances.b.ignoreExceptions: [http.502]
  timelimiter.instances.b.timeoutDuration: 2s
  retry.instances.b:
    maxAttempts: 4
    waitDuration: 1s
    enableExponentialBackoff: true
    exponentialBackoffMultiplier: 3
    exponentialMaxWaitDuration: 5s
    retryExceptions: [org.springframework.web.client.HttpServerErrorException, java.util.concurrent.TimeoutException]
    ignoreExceptions: [feign.FeignException$NotImplemented]`, func(r *rig) {
		const waits = (1 + 3 + 5) * time.Second
		for err, want := range map[error]time.Duration{errDown: 0, panel.HTTPStatus(501): 0, panel.HTTPStatus(502): waits, panel.HTTPStatus(503): waits} {
			equal(r, took(func() { r.is(r.do(returning(err)), err) }), want)
		}
		equal(r, took(func() { r.is(r.do(heeding), panel.ErrTimeout) }), waits+8*time.Second)
	})
	resilience4j(t, `
  retry.instances.b.ignoreExceptions: [http.501]`, func(r *rig) {
		equal(r, took(func() { r.is(r.do(returning(errDown)), errDown) }), time.Second)
		equal(r, took(func() { r.times(1, panel.HTTPStatus(501)) }), 0)
	})
}

func TestResilience4jsLimitsWaitAsLongAsTheySay(t *testing.T) {
	resilience4j(t, `
  bulkhead.instances.b: {maxConcurrentCalls: 1, maxWaitDuration: 100ms}`, func(r *rig) {
		defer r.acquire(r.Context()).Done(nil)
		equal(r, took(func() { r.is(r.do(returning(nil)), panel.ErrBulkheadFull) }), 100*ms)
	})
	resilience4j(t, `
  ratelimiter.instances.b: {limitForPeriod: 2, limitRefreshPeriod: 1m}`, func(r *rig) {
		r.times(2, nil)
		r.is(r.do(returning(nil)), panel.ErrRateLimited)
		r.pass(27 * time.Second)
		equal(r, took(func() { r.is(r.do(returning(nil)), nil) }), 3*time.Second)
	})
}
