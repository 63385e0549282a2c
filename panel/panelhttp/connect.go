package panelhttp

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// connection follows a request until it has a connection. Its methods work on nil.
type connection struct {
	trace      httptrace.ClientTrace
	asked, got atomic.Bool
	// onlyOnce is set for a write through a transport that may connect more than once, as one that follows redirects does.
	onlyOnce bool
	// name is the one to verify, if it is not certain that the transport does so, and host the backend's.
	name, host string
	mismatch   atomic.Pointer[error]
}

// watchConnection changes req's context. It returns nil where that would tell nothing new.
func watchConnection(next http.RoundTripper, req *http.Request, name string, dial *dialWatch) *connection {
	base, plain := next.(*http.Transport)
	secure := req.URL.Scheme == "https"
	onlyOnce := !plain && !web.IsIdempotent(req)
	if !plain && !secure && !onlyOnce && dial == nil {
		return nil
	}
	c := &connection{onlyOnce: onlyOnce}
	if secure && (!plain || base.DialTLSContext != nil || base.DialTLS != nil) { //nolint:staticcheck // net/http still obeys DialTLS.
		c.name, c.host = name, req.URL.Hostname()
	}
	c.trace.GetConn = func(string) { c.asked.Store(true) }
	c.trace.GotConn = func(got httptrace.GotConnInfo) {
		if !dial.accepts(got.Conn) {
			return
		}
		conn, ok := got.Conn.(interface{ ConnectionState() tls.ConnectionState })
		if ok && c.name != "" && !c.verify(new(conn.ConnectionState())) {
			_ = got.Conn.Close() // Nothing else is sure to keep the request from being written.
			return
		}
		c.got.Store(true)
	}
	if dial != nil {
		stepBegins := func() {
			if c.asked.Load() { // Otherwise the transport may not call GotConn either.
				dial.stepBegins()
			}
		}
		c.trace.ConnectStart, c.trace.TLSHandshakeStart = func(string, string) { stepBegins() }, stepBegins
		c.trace.WroteHeaders = dial.beforeFlush
	}
	*req = *req.WithContext(httptrace.WithClientTrace(req.Context(), &c.trace))
	return c
}

// verify checks a certificate that the transport has verified only against the backend's
// address. A user who has set another ServerName, or turned verification off, is obeyed.
func (c *connection) verify(state *tls.ConnectionState) bool {
	if len(state.VerifiedChains) == 0 || state.ServerName != "" && !strings.EqualFold(state.ServerName, strings.TrimSuffix(c.host, ".")) {
		return true
	}
	err := state.PeerCertificates[0].VerifyHostname(c.name)
	if err != nil {
		c.mismatch.Store(new(error(&tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err})))
	}
	return err == nil
}

// check passes on the result of a round trip, unless the certificate was for another name.
func (c *connection) check(resp *http.Response, err error) (*http.Response, error) {
	switch {
	case c == nil || c.name == "":
		return resp, err
	case err == nil && resp.TLS != nil && !c.verify(resp.TLS): // The transport does not heed httptrace.
		c.got.Store(true)
		closeBody(resp.Body)
		return nil, *c.mismatch.Load()
	case err != nil && c.mismatch.Load() != nil:
		return nil, *c.mismatch.Load()
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok && wrong.Host == c.host && wrong.Certificate.VerifyHostname(c.name) == nil {
		err = fmt.Errorf("%w (set ServerName to %q in the tls.Config beneath BalancedTransport)", err, c.name)
	}
	return resp, err
}

// neverConnected reports whether a request that failed with err is known not to have been sent.
func (c *connection) neverConnected(err error) bool {
	switch {
	case c == nil:
	case c.asked.Load() && !c.got.Load():
		return true
	case c.onlyOnce && c.got.Load(): // The error is that of a later connection.
		return false
	}
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial" || errors.Is(err, syscall.ECONNREFUSED)
}
