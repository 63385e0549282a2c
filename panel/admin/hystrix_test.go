package admin_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

func hystrixTick(feed events) (records []object) {
	for event := feed.data(); !strings.HasPrefix(event, "ping:"); event = feed.data() {
		records = append(records, parse[object](event))
	}
	return records
}

func TestHystrixRecordsHaveEveryField(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPanel(t, `
			breaker-panel.pools.sql { max-concurrent-calls = 4, max-queued-calls = 2 }
			circuit-breaker { db { preset = hystrix, pool = sql }, "db/batch".batch-size = 5 }`)
		call(p, "db/read", 4, nil)
		call(p, "db/read", 4, errDown)
		_, _ = panel.CallWithFallback(t.Context(), p.Breaker("db/read"), func(context.Context) (int, error) { return 0, nil },
			func(context.Context, error) (int, error) { return 1, nil })
		_, _ = panel.NewCollapser(p.Breaker("db/batch"), func(context.Context, []int) (map[int]int, error) {
			time.Sleep(30 * time.Millisecond)
			return map[int]int{1: 1}, nil
		}).Get(t.Context(), 1)

		feed := watch(t, admin.Handler(p), "/hystrix.stream")
		records := hystrixTick(feed)
		const (
			common = `"currentTime": 946684800040, "reportingHosts": 1,`
			zeros  = `{"0": 0, "25": 0, "50": 0, "75": 0, "90": 0, "95": 0, "99": 0, "99.5": 0, "100": 0}`
		)
		if len(records) != 4 {
			t.Fatal(records)
		}
		equal(t, records[0], parse[object](`{"type": "HystrixCommand", "name": "db/read", `+common+` "group": "db", "threadPool": "sql",
			"isCircuitBreakerOpen": true, "errorPercentage": 42, "errorCount": 3, "requestCount": 7,
			"rollingCountSuccess": 4, "rollingCountFailure": 3, "rollingCountTimeout": 0, "rollingCountShortCircuited": 2,
			"rollingCountThreadPoolRejected": 0, "rollingCountSemaphoreRejected": 0, "rollingCountBadRequests": 0,
			"rollingCountResponsesFromCache": 0, "rollingCountEmit": 0, "rollingCountCollapsedRequests": 0,
			"rollingCountFallbackSuccess": 1, "rollingCountFallbackFailure": 0, "rollingCountFallbackMissing": 4,
			"rollingCountFallbackRejection": 0, "rollingCountFallbackEmit": 0, "rollingCountExceptionsThrown": 4,
			"currentConcurrentExecutionCount": 0, "rollingMaxConcurrentExecutionCount": 1,
			"latencyExecute_mean": 0, "latencyTotal_mean": 0, "latencyExecute": `+zeros+`, "latencyTotal": `+zeros+`,
			"propertyValue_executionIsolationStrategy": "THREAD", "propertyValue_executionIsolationThreadPoolKeyOverride": "sql",
			"propertyValue_circuitBreakerForceOpen": false, "propertyValue_circuitBreakerForceClosed": false,
			"propertyValue_circuitBreakerEnabled": true, "propertyValue_executionIsolationThreadInterruptOnTimeout": true,
			"propertyValue_requestCacheEnabled": true, "propertyValue_requestLogEnabled": true,
			"propertyValue_circuitBreakerRequestVolumeThreshold": 20, "propertyValue_circuitBreakerSleepWindowInMilliseconds": 3600000,
			"propertyValue_circuitBreakerErrorThresholdPercentage": 50, "propertyValue_executionIsolationThreadTimeoutInMilliseconds": 1000,
			"propertyValue_executionTimeoutInMilliseconds": 1000, "propertyValue_executionIsolationSemaphoreMaxConcurrentRequests": 4,
			"propertyValue_fallbackIsolationSemaphoreMaxConcurrentRequests": 10, "propertyValue_metricsRollingStatisticalWindowInMilliseconds": 10000}`))
		fields(t, records[1], `{"name": "db/batch", "latencyExecute_mean": 30, "rollingCountCollapsedRequests": 1}`)
		equal(t, records[2], parse[object](`{"type": "HystrixThreadPool", "name": "sql", `+common+`
			"currentActiveCount": 0, "currentCompletedTaskCount": 8, "currentCorePoolSize": 4, "currentLargestPoolSize": 4,
			"currentMaximumPoolSize": 4, "currentPoolSize": 4, "currentQueueSize": 0, "currentTaskCount": 8,
			"rollingCountThreadsExecuted": 8, "rollingMaxActiveThreads": 2, "rollingCountCommandRejections": 0,
			"propertyValue_queueSizeRejectionThreshold": 2, "propertyValue_metricsRollingStatisticalWindowInMilliseconds": 10000}`))
		equal(t, records[3], parse[object](`{"type": "HystrixCollapser", "name": "db/batch", `+common+`
			"rollingCountRequestsBatched": 1, "rollingCountBatches": 1, "rollingCountResponsesFromCache": 0, "batchSize_mean": 1,
			"propertyValue_maxRequestsInBatch": 5, "propertyValue_timerDelayInMilliseconds": 10, "propertyValue_requestCacheEnabled": true,
			"batchSize": {"25": 1, "50": 1, "75": 1, "90": 1, "95": 1, "99": 1, "99.5": 1, "100": 1}}`))

		p.Breaker("db/read").Force(panel.ForceClosed)
		fields(t, hystrixTick(feed)[0], `{"currentTime": 946684800540, "isCircuitBreakerOpen": false, "propertyValue_circuitBreakerForceClosed": true}`)
	})
}
