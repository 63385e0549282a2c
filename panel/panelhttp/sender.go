package panelhttp

import (
	"context"
	"errors"
	"net/http"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// sender makes the attempts of one request. upload and traffic may be nil.
type sender struct {
	transport *transport
	via       http.RoundTripper
	req       *http.Request
	call      *adapter.Call
	upload    *upload
	traffic   *traffic
}

// send returns the last attempt's reply, if it had one, even beside an error for its status.
func (s *sender) send() (resp *http.Response, err error) {
	again := false
	err = s.call.Try(func(ctx context.Context) (a adapter.Attempt) {
		discard(resp)
		resp, a = s.attempt(ctx, again, false)
		again = true
		return a
	})
	return resp, err
}

// attempt sends the request once. With hedging, another attempt may be running.
func (s *sender) attempt(ctx context.Context, again, hedging bool) (resp *http.Response, a adapter.Attempt) {
	if s.traffic != nil && s.call.NeedsProgress() {
		var stop func()
		ctx, stop = s.traffic.countAsProgress(ctx, s.transport.breaker(s.req.URL), s.call)
		defer stop()
	}
	req, attempt := s.req, s.req.WithContext(ctx)
	if hedging {
		attempt.Header = req.Header.Clone() // Some transports write to it.
	}
	if again && hasBody(req) {
		if attempt.Body, a.Err = req.GetBody(); a.Err != nil {
			return nil, a
		}
	}
	retrying := s.call.MayRetry()
	if retrying {
		hideBlankKeys(attempt)
	}
	if resp, a.Err = responseOrError(s.upload.send(s.via, attempt)); resp != nil {
		resp.Request = handBack(req, attempt, resp.Request)
	}
	a.Retryable = retrying && isTransient(resp, a.Err) && web.IsIdempotent(req) && canReplay(req)
	if a.Err == nil && (a.Retryable || hedging && verdictOfStatus(resp.StatusCode) != adapter.Success) {
		a.Err, a.RetryAfter = panel.HTTPStatus(resp.StatusCode), retryAfter(resp.Header)
	}
	return resp, a
}

var errNoResponse = errors.New("the RoundTripper returned neither a response nor an error")

// responseOrError takes the result of a RoundTripper that returns both, or neither,
// for an error, as http.Client does.
func responseOrError(resp *http.Response, err error) (*http.Response, error) {
	switch {
	case resp == nil && err == nil:
		return nil, errNoResponse
	case resp != nil && err != nil:
		closeBody(resp.Body)
		return nil, err
	}
	return resp, err
}

// handBack returns the value for Response.Request. That must not be the attempt, or a
// shallow copy of it such as HTTP/2 makes, since their context ends with the call.
func handBack(req, attempt, sent *http.Request) *http.Request {
	switch {
	case sent == attempt:
		return req
	case sent != nil && sent.URL == req.URL:
		sent = sent.WithContext(req.Context())
		sent.Body, sent.GetBody = req.Body, req.GetBody
	}
	return sent
}
