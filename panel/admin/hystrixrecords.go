package admin

// The records of hystrix.stream. Hystrix's dashboard throws on a field that is
// missing, so those that mean nothing here are sent as 0. Times are milliseconds.

type hystrixHeader struct {
	Type           string `json:"type"`
	Name           string `json:"name"`
	CurrentTime    int64  `json:"currentTime"`
	ReportingHosts int    `json:"reportingHosts"`
}

// hystrixSpread is a set of percentiles. Batch sizes have no P0.
type hystrixSpread struct {
	P0   *int64 `json:"0,omitempty"`
	P25  int64  `json:"25"`
	P50  int64  `json:"50"`
	P75  int64  `json:"75"`
	P90  int64  `json:"90"`
	P95  int64  `json:"95"`
	P99  int64  `json:"99"`
	P995 int64  `json:"99.5"`
	P100 int64  `json:"100"`
}

type hystrixCommand struct {
	hystrixHeader
	Group      string `json:"group"`
	ThreadPool string `json:"threadPool"`

	Open            bool   `json:"isCircuitBreakerOpen"`
	ErrorPercentage uint64 `json:"errorPercentage"`
	ErrorCount      uint64 `json:"errorCount"`
	RequestCount    uint64 `json:"requestCount"`

	Success           uint64 `json:"rollingCountSuccess"`
	Failure           uint64 `json:"rollingCountFailure"`
	Timeout           uint64 `json:"rollingCountTimeout"`
	ShortCircuited    uint64 `json:"rollingCountShortCircuited"`
	PoolRejected      uint64 `json:"rollingCountThreadPoolRejected"`
	SemaphoreRejected uint64 `json:"rollingCountSemaphoreRejected"`
	BadRequests       uint64 `json:"rollingCountBadRequests"`
	FromCache         uint64 `json:"rollingCountResponsesFromCache"`
	Emit              uint64 `json:"rollingCountEmit"`
	Collapsed         uint64 `json:"rollingCountCollapsedRequests"`
	FallbackSuccess   uint64 `json:"rollingCountFallbackSuccess"`
	FallbackFailure   uint64 `json:"rollingCountFallbackFailure"`
	FallbackMissing   uint64 `json:"rollingCountFallbackMissing"`
	FallbackRejection uint64 `json:"rollingCountFallbackRejection"`
	FallbackEmit      uint64 `json:"rollingCountFallbackEmit"`
	ExceptionsThrown  uint64 `json:"rollingCountExceptionsThrown"`

	Concurrent    int           `json:"currentConcurrentExecutionCount"`
	MaxConcurrent int           `json:"rollingMaxConcurrentExecutionCount"`
	ExecuteMean   int64         `json:"latencyExecute_mean"`
	Execute       hystrixSpread `json:"latencyExecute"`
	TotalMean     int64         `json:"latencyTotal_mean"`
	Total         hystrixSpread `json:"latencyTotal"`

	VolumeThreshold int     `json:"propertyValue_circuitBreakerRequestVolumeThreshold"`
	SleepWindow     int64   `json:"propertyValue_circuitBreakerSleepWindowInMilliseconds"`
	ErrorThreshold  int     `json:"propertyValue_circuitBreakerErrorThresholdPercentage"`
	ForceOpen       bool    `json:"propertyValue_circuitBreakerForceOpen"`
	ForceClosed     bool    `json:"propertyValue_circuitBreakerForceClosed"`
	CircuitEnabled  bool    `json:"propertyValue_circuitBreakerEnabled"`
	Strategy        string  `json:"propertyValue_executionIsolationStrategy"`
	ThreadTimeout   int64   `json:"propertyValue_executionIsolationThreadTimeoutInMilliseconds"`
	CallTimeout     int64   `json:"propertyValue_executionTimeoutInMilliseconds"`
	Interrupt       bool    `json:"propertyValue_executionIsolationThreadInterruptOnTimeout"`
	PoolOverride    *string `json:"propertyValue_executionIsolationThreadPoolKeyOverride"`
	MaxCalls        int     `json:"propertyValue_executionIsolationSemaphoreMaxConcurrentRequests"`
	MaxFallbacks    int     `json:"propertyValue_fallbackIsolationSemaphoreMaxConcurrentRequests"`
	Window          int64   `json:"propertyValue_metricsRollingStatisticalWindowInMilliseconds"`
	RequestCache    bool    `json:"propertyValue_requestCacheEnabled"`
	RequestLog      bool    `json:"propertyValue_requestLogEnabled"`
}

type hystrixPool struct {
	hystrixHeader
	Active     int    `json:"currentActiveCount"`
	Completed  uint64 `json:"currentCompletedTaskCount"`
	Core       int    `json:"currentCorePoolSize"`
	Largest    int    `json:"currentLargestPoolSize"`
	Maximum    int    `json:"currentMaximumPoolSize"`
	Size       int    `json:"currentPoolSize"`
	QueueSize  int    `json:"currentQueueSize"`
	Tasks      uint64 `json:"currentTaskCount"`
	Executed   uint64 `json:"rollingCountThreadsExecuted"`
	MaxActive  int    `json:"rollingMaxActiveThreads"`
	Rejections uint64 `json:"rollingCountCommandRejections"`
	QueueLimit int    `json:"propertyValue_queueSizeRejectionThreshold"`
	Window     int64  `json:"propertyValue_metricsRollingStatisticalWindowInMilliseconds"`
}

type hystrixCollapser struct {
	hystrixHeader
	Batched      uint64        `json:"rollingCountRequestsBatched"`
	Batches      uint64        `json:"rollingCountBatches"`
	FromCache    uint64        `json:"rollingCountResponsesFromCache"`
	Mean         int           `json:"batchSize_mean"`
	Sizes        hystrixSpread `json:"batchSize"`
	RequestCache bool          `json:"propertyValue_requestCacheEnabled"`
	MaxBatch     int           `json:"propertyValue_maxRequestsInBatch"`
	Delay        int64         `json:"propertyValue_timerDelayInMilliseconds"`
}
