package panelhttp

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/internal/errtext"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

func verdictOfStatus(status int) adapter.Verdict {
	return adapter.Verdict(answer.OfHTTP(status).Outcome())
}

// verdictOfError ignores requests that net/http would not send: the server never saw them.
func verdictOfError(err error) adapter.Verdict {
	if errtext.HasPrefix(textOf(err),
		"net/http: invalid header ", "net/http: invalid trailer ", "net/http: invalid method ", "net/http: can't write control character",
		"unsupported protocol scheme ", "http: no Host in request URL", "http: invalid Host header", "http: nil Request.",
		"http: ContentLength=", "http: Request.ContentLength=", "invalid Trailer key ",
		"http2: invalid Host header", "http2: invalid request :path ", "http2: invalid :protocol ", "http2: invalid HTTP ",
		"http2: invalid Upgrade ", "http2: invalid Connection ", "http2: invalid Transfer-Encoding ", "http2: invalid Trailer key ",
		"http2: request header list larger ", "http2: request body larger ",
	) {
		return adapter.Ignored
	}
	return adapter.Failure
}

// unlessCancelled ignores a request that its caller has ended by Request.Cancel.
// http.Client uses that channel for its Timeout too, but then a deadline has passed.
func unlessCancelled(req *http.Request, v adapter.Verdict) adapter.Verdict {
	select {
	case <-req.Cancel: //nolint:staticcheck // It is deprecated, but net/http still obeys it.
		if deadline, ok := req.Context().Deadline(); !ok || time.Until(deadline) > 0 {
			return adapter.Ignored
		}
	default:
	}
	return v
}

func textOf(err error) string {
	return strings.TrimPrefix(err.Error(), "net/http: HTTP/1.x transport connection broken: ")
}

// isTransient reports whether an attempt failed, and another might not.
func isTransient(resp *http.Response, err error) bool {
	if err != nil {
		return verdictOfError(err) == adapter.Failure && !isPermanent(err)
	}
	const invalidOriginCertificate = 526 // from Cloudflare
	switch resp.StatusCode {
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported, http.StatusVariantAlsoNegotiates,
		http.StatusInsufficientStorage, http.StatusLoopDetected, http.StatusNotExtended,
		http.StatusNetworkAuthenticationRequired, invalidOriginCertificate:
		return false
	}
	return verdictOfStatus(resp.StatusCode) != adapter.Success
}

// isPermanent reports whether an error comes of how one side is set up: a wrong
// address, protocol, certificate or proxy password.
func isPermanent(err error) bool {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.IsNotFound
	}
	return is[*net.AddrError](err) || is[*net.ParseError](err) || is[net.InvalidAddrError](err) || is[net.UnknownNetworkError](err) ||
		is[*tls.CertificateVerificationError](err) || is[tls.RecordHeaderError](err) || errors.Is(err, http.ErrSchemeMismatch) ||
		errtext.IsTLSRefusal(err.Error()) ||
		errtext.HasPrefix(textOf(err),
			"malformed HTTP ", "malformed MIME header", "net/http: server response headers exceeded ", "unsupported transfer encoding",
			"too many transfer encodings", "bad Content-Length", "http2: unencrypted HTTP/2 not enabled",
			// A proxy's refusal of a tunnel has only the text of its status.
			"Proxy Authentication Required", "Forbidden", "Method Not Allowed",
		)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
