package answer

import (
	"errors"
	"net/http"
	"reflect"
)

// OfHTTP judges the status of a reply.
func OfHTTP(status int) Kind {
	switch {
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		return Overloaded
	case status >= http.StatusInternalServerError:
		return Failure
	}
	return Ordinary
}

// httpReader knows the errors of SDKs that carry a reply's status or an AWS error code.
func httpReader(err error) reader {
	statusOf := statusGetter(err)
	if _, coded := errorCode(err); statusOf == nil && !coded {
		return nil
	}
	return func(err error) Kind {
		switch {
		case isThrottled(err):
			return Overloaded
		case statusOf == nil:
			return Unknown
		}
		// With a lower status the reply was good, or never came, and something else went wrong.
		if status := statusOf(err); http.StatusMultipleChoices <= status && status < 600 {
			return OfHTTP(status)
		}
		return Unknown
	}
}

// statusGetter returns nil unless errors of err's type have an HTTP status.
func statusGetter(err error) func(error) int {
	type (
		awsError   interface{ HTTPStatusCode() int }
		otherError interface{ StatusCode() int }
	)
	switch err.(type) { //nolint:errorlint // It is this one error that is read.
	case awsError:
		return func(err error) int { return err.(awsError).HTTPStatusCode() }
	case otherError:
		return func(err error) int { return err.(otherError).StatusCode() }
	}
	if status := fieldOf(err, "StatusCode", reflect.Int); status != nil {
		return func(err error) int { return int(status(err).Int()) }
	}
	return nil
}

// errorCode reads the code of an error from either version of AWS's SDK.
func errorCode(err error) (code string, ok bool) {
	switch e := err.(type) { //nolint:errorlint // It is this one error that is read.
	case interface{ ErrorCode() string }:
		return e.ErrorCode(), true
	case interface{ Code() string }:
		return e.Code(), true
	}
	return "", false
}

// isThrottled looks into what err wraps, since AWS puts the code inside the error
// that has the status, which is often 400. The codes are those that its SDK takes
// for throttling.
func isThrottled(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		switch code, _ := errorCode(err); code {
		case "BandwidthLimitExceeded", "EC2ThrottledException", "LimitExceededException", "PriorRequestNotComplete",
			"ProvisionedThroughputExceededException", "RequestLimitExceeded", "RequestThrottled", "RequestThrottledException",
			"SlowDown", "ThrottledException", "Throttling", "ThrottlingException", "TooManyRequestsException",
			"TransactionInProgressException":
			return true
		}
	}
	return false
}
