package panelhttp_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

func TestAPostIsRepeatedOnlyWithARealKey(t *testing.T) {
	for _, test := range []struct {
		header http.Header
		want   int32
	}{
		{http.Header{"Idempotency-Key": {""}}, 1},
		{http.Header{"Idempotency-Key": {" \t"}}, 1},
		{http.Header{"Idempotency-Key": {`""`}}, 1},
		{http.Header{"Idempotency-Key": nil}, 1},
		{http.Header{"Idempotency-Key": {"", "7"}}, 1},
		{http.Header{"X-Idempotency-Key": {""}}, 1},
		{http.Header{"idempotency-key": {""}}, 1},
		{http.Header{"Idempotency-Key": {""}, "X-Idempotency-Key": {"7"}}, 1},
		{http.Header{"X-Idempotency-Key": {"7"}}, 3},
		{http.Header{"idempotency-key": {`"7"`}}, 3},
	} {
		at.Run(t, "b.max-attempts = 3", func(r *at.Rig) {
			var seen atomic.Int32
			c := newClient(r, flaky(&seen, status(503)), false)
			req := c.request(http.MethodPost, "/", strings.NewReader("charge"))
			req.Header = test.header
			if at.Do(c.transport, req); seen.Load() != test.want {
				r.Errorf("with %q it was sent %d times, want %d", test.header, seen.Load(), test.want)
			}
		})
	}
}

func TestABlankKeyDoesNotRepeatAPostWhenAKeptConnectionDrops(t *testing.T) {
	at.Run(t, "b.max-attempts = 3", func(r *at.Rig) {
		var charges atomic.Int32
		c := newClient(r, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			if _, hasKey := req.Header["Idempotency-Key"]; hasKey {
				charges.Add(1)
				panic(http.ErrAbortHandler)
			}
		}), false)
		r.Is(c.get("/").Err, nil)
		r.Pass(0)
		req := c.request(http.MethodPost, "/", nil)
		req.Header.Set("Idempotency-Key", "")
		at.Equal(r, at.Do(c.transport, req).Err != nil, true)
		at.Equal(r, charges.Load(), 1)
		at.Equal(r, len(req.Header["Idempotency-Key"]), 1)
	})
}

func TestWhatCannotSucceedIsNotRetried(t *testing.T) {
	secure := at.ServeTLS(t, status(200), false)
	plain := httptest.NewServer(status(http.StatusProxyAuthRequired))
	defer plain.Close()
	demanding := httptest.NewUnstartedServer(status(200))
	demanding.TLS, demanding.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS13}, secure.Config.ErrorLog
	demanding.StartTLS()
	defer demanding.Close()
	trusting := func(change func(*tls.Config)) *http.Transport {
		config := secure.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
		change(config)
		return &http.Transport{TLSClientConfig: config}
	}
	failing := func(err error) *http.Transport {
		return &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: err}
		}}
	}
	proxy, _ := url.Parse(plain.URL)
	for name, test := range map[string]struct {
		next    *http.Transport
		url     string
		retries int
	}{
		"an untrusted certificate": {new(http.Transport), secure.URL, 0},
		"another name":             {trusting(func(c *tls.Config) { c.ServerName = "other.test" }), secure.URL, 0},
		"no common version":        {trusting(func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }), demanding.URL, 0},
		"no client certificate":    {trusting(func(*tls.Config) {}), demanding.URL, 0},
		"a server without TLS":     {new(http.Transport), "https://" + proxy.Host, 0},
		"a proxy's password":       {&http.Transport{Proxy: http.ProxyURL(proxy)}, secure.URL, 0},
		"no such port":             {new(http.Transport), "http://127.0.0.1:99999", 0},
		"no such host":             {failing(&net.DNSError{IsNotFound: true}), plain.URL, 0},
		"a slow name server":       {failing(&net.DNSError{IsTimeout: true}), plain.URL, 2},
		"a lost connection":        {failing(io.EOF), plain.URL, 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := at.New(t, "b { max-attempts = 3, retry-backoff = 1ms, call-timeout = 1m }")
			if err := at.Get(r.Context(), panelhttp.Transport(r.Panel, at.ID, test.next), test.url).Err; err == nil || int(r.Breaker().Status().Activity.Retries) != test.retries {
				r.Errorf("%d retries for %v", r.Breaker().Status().Activity.Retries, err)
			}
			r.Totals(panel.Totals{Failures: 1})
		})
	}
	for code, want := range map[int]int32{500: 3, 502: 3, 504: 3, 501: 1, 505: 1, 506: 1, 507: 1, 508: 1, 510: 1, 511: 1, 526: 1} {
		at.Run(t, "b.max-attempts = 3", func(r *at.Rig) {
			var seen atomic.Int32
			if newClient(r, flaky(&seen, status(code)), false).get("/"); seen.Load() != want {
				r.Errorf("%d was asked for %d times", code, seen.Load())
			}
		})
	}
}
