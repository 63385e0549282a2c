package panel_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"syscall"
	"testing"

	"github.com/breakerpanel/breakerpanel/panel"
)

func TestJavaClassesMeanTheirGoCounterparts(t *testing.T) {
	const web = "org.springframework.web.client."
	refused := &url.Error{Op: "Get", Err: &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}}
	for class, errs := range map[string]struct{ matches, differs error }{
		"java.io.IOException":                            {io.ErrUnexpectedEOF, panel.HTTPStatus(500)},
		web + "ResourceAccessException":                  {refused, errDown},
		"java.net.ConnectException":                      {refused, &net.OpError{Op: "read", Err: io.EOF}},
		"java.net.UnknownHostException":                  {&net.DNSError{}, refused},
		"java.util.concurrent.TimeoutException":          {context.DeadlineExceeded, refused},
		web + "HttpServerErrorException":                 {panel.HTTPStatus(502), panel.HTTPStatus(404)},
		web + "HttpClientErrorException$TooManyRequests": {panel.HTTPStatus(429), panel.HTTPStatus(404)},
		"feign.FeignException.FeignClientException":      {panel.HTTPStatus(404), panel.HTTPStatus(503)},
		"java.lang.Exception":                            {errDown, nil},
	} {
		scenario(t, "counted-errors = ["+strconv.Quote(class)+"]", func(r *rig) {
			r.times(1, fmt.Errorf("%s: %w", class, errs.matches))
			r.totals(panel.Totals{Failures: 1})
			r.times(1, errs.differs)
			r.totals(panel.Totals{Failures: 1, Successes: 1})
		})
	}
}

func TestARegisteredErrorReplacesAJavaCounterpart(t *testing.T) {
	scenario(t, "ignored-errors = [java.io.IOException]", func(r *rig) {
		r.times(1, io.EOF)
		r.times(2, errDown)
		r.totals(panel.Totals{Failures: 1, Ignored: 2})
	}, panel.WithError("IOException", errDown))
}
