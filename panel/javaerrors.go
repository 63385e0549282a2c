package panel

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// javaError returns the test for the Go counterparts of a well-known Java class, or nil.
// An inner class may follow a dot or a $.
func javaError(class string) func(error) bool {
	return javaErrors()[strings.ReplaceAll(class, "$", ".")]
}

var javaErrors = sync.OnceValue(func() map[string]func(error) bool {
	const web, webClient = "org.springframework.web.client.", "org.springframework.web.reactive.function.client."
	tests := map[string]func(error) bool{}
	add := func(test func(error) bool, classes ...string) {
		for _, class := range classes {
			tests[class] = test
		}
	}
	add(func(error) bool { return true }, "java.lang.Throwable", "java.lang.Exception", "java.lang.RuntimeException")
	add(is(fs.ErrInvalid), "java.lang.IllegalArgumentException")
	add(is(errors.ErrUnsupported), "java.lang.UnsupportedOperationException")
	add(isType[runtime.Error], "java.lang.NullPointerException")
	add(is(context.Canceled), "java.lang.InterruptedException", "java.util.concurrent.CancellationException")
	add(is(sql.ErrNoRows), "org.springframework.dao.EmptyResultDataAccessException")
	add(is(fs.ErrNotExist), "java.io.FileNotFoundException")
	add(anyOf(is(io.EOF), is(io.ErrUnexpectedEOF)), "java.io.EOFException")

	add(isTimeout, "java.util.concurrent.TimeoutException", "java.net.SocketTimeoutException", "java.net.http.HttpTimeoutException",
		"io.netty.handler.timeout.ReadTimeoutException")
	add(isFailedDial, "java.net.ConnectException")
	add(isType[*net.DNSError], "java.net.UnknownHostException")
	add(isType[*net.OpError], "java.net.SocketException")
	add(anyOf(isType[*tls.CertificateVerificationError], isType[tls.RecordHeaderError], isType[tls.AlertError]),
		"javax.net.ssl.SSLException", "javax.net.ssl.SSLHandshakeException")
	isIO := anyOf(isType[net.Error], isType[*fs.PathError], is(io.EOF), is(io.ErrUnexpectedEOF), is(driver.ErrBadConn))
	add(isIO, "java.io.IOException", "java.io.UncheckedIOException", web+"ResourceAccessException", webClient+"WebClientRequestException", "feign.RetryableException")

	add(is(ErrOpen), "io.github.resilience4j.circuitbreaker.CallNotPermittedException")
	add(is(ErrBulkheadFull), "io.github.resilience4j.bulkhead.BulkheadFullException")
	add(is(ErrRateLimited), "io.github.resilience4j.ratelimiter.RequestNotPermitted")

	add(hasStatus(400, 499), web+"HttpClientErrorException", "feign.FeignException.FeignClientException")
	add(hasStatus(500, 599), web+"HttpServerErrorException", "feign.FeignException.FeignServerException")
	add(hasStatus(400, 599), web+"HttpStatusCodeException", web+"RestClientResponseException", webClient+"WebClientResponseException",
		"org.springframework.web.server.ResponseStatusException")
	add(anyOf(isIO, hasStatus(400, 599)), web+"RestClientException", webClient+"WebClientException", "feign.FeignException")
	for status := 400; status < 600; status++ { // Each status has an inner class, such as HttpClientErrorException.NotFound.
		inner, outer := "."+strings.ReplaceAll(http.StatusText(status), " ", ""), web+"HttpServerErrorException"
		if status < http.StatusInternalServerError {
			outer = web + "HttpClientErrorException"
		}
		if inner != "." {
			add(is(HTTPStatus(status)), outer+inner, webClient+"WebClientResponseException"+inner, "feign.FeignException"+inner)
		}
	}
	return tests
})

func isType[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func anyOf(tests ...func(error) bool) func(error) bool {
	return func(err error) bool {
		return slices.ContainsFunc(tests, func(test func(error) bool) bool { return test(err) })
	}
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout() || errors.Is(err, context.DeadlineExceeded)
}

func isFailedDial(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" || errors.Is(err, syscall.ECONNREFUSED)
}

func hasStatus(least, most HTTPStatus) func(error) bool {
	return func(err error) bool {
		status, ok := errors.AsType[HTTPStatus](err)
		return ok && least <= status && status <= most
	}
}
