package panelhttp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/breakerpanel/breakerpanel/panel/balance"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

// httptest's certificate is for example.com and for the loopback addresses.
const certified, uncertified = "https://example.com", "https://other.test"

func addressOf(server *httptest.Server) string { return server.Listener.Addr().String() }

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func balanced(t *testing.T, next http.RoundTripper, addresses ...string) http.RoundTripper {
	return panelhttp.BalancedTransport(at.New(t, "b { max-failures = off, call-timeout = 1m }").Panel, at.ID, balance.Static(addresses...), next)
}

// dialLoopback keeps a request that is not balanced from leaving the machine.
func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	if host, _, _ := net.SplitHostPort(address); !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address", address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func transportFor(server *httptest.Server) *http.Transport {
	base := server.Client().Transport.(*http.Transport)
	base.DialContext = dialLoopback
	return base
}

// wrapper hides the type of a transport, and changes a copy of the request, as tracing does.
type wrapper struct{ http.RoundTripper }

func (w wrapper) RoundTrip(req *http.Request) (*http.Response, error) {
	return w.RoundTripper.RoundTrip(req.Clone(req.Context()))
}

func TestABalancedClientIsLikeABareOne(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		one, two := at.ServeTLS(t, http.HandlerFunc(at.Scripted), http2), at.ServeTLS(t, http.HandlerFunc(at.Scripted), http2)
		r := at.New(t, at.Transparent[0])
		client := panelhttp.BalancedTransport(r.Panel, at.ID, balance.Static(addressOf(one), addressOf(two)), transportFor(one))
		at.Compare(t, at.Transcripts(transportFor(one), one.URL), at.Transcripts(client, certified))
		for _, status := range r.Panel.Statuses() {
			at.Equal(t, status.InFlight, 0)
		}
	})
}

func TestTLSIsVerifiedAgainstTheOriginalName(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		var served atomic.Int32
		server := at.ServeTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			served.Add(1)
			fmt.Fprint(w, r.Host, " ", r.ProtoMajor == 2, " ", r.TLS.ServerName)
		}), http2)
		base := transportFor(server)
		named, ownDialer := base.Clone(), base.Clone()
		named.TLSClientConfig.ServerName = "example.com"
		ownDialer.DialTLSContext = (&tls.Dialer{Config: base.TLSClientConfig}).DialContext
		defer named.CloseIdleConnections()
		defer func(before http.RoundTripper) { http.DefaultTransport = before }(http.DefaultTransport)
		http.DefaultTransport = base
		for name, test := range map[string]struct {
			next       http.RoundTripper
			serverName string
			userChose  bool
		}{
			"nil": {nil, "example.com", false}, "plain": {base, "example.com", false}, "wrapped": {wrapper{base}, "", false},
			"own dialer": {ownDialer, "", false}, "named": {named, "example.com", true}, "named and wrapped": {wrapper{named}, "example.com", true},
		} {
			client := balanced(t, test.next, addressOf(server))
			if reply := at.Get(t.Context(), client, certified); reply.Body != fmt.Sprint("example.com ", http2, " ", test.serverName) {
				t.Errorf("%s: the reply is %+v", name, reply)
			}
			// The certificate suits the backend's address, and a connection to that is open.
			served.Store(0)
			reply := at.Get(t.Context(), client, uncertified)
			if _, refused := errors.AsType[*tls.CertificateVerificationError](reply.Err); !test.userChose && (!refused || served.Load() > 0) {
				t.Errorf("%s: the reply is %+v, and %d were served", name, reply, served.Load())
			} else if test.userChose && reply.Err != nil {
				t.Errorf("%s: %v", name, reply.Err)
			}
		}
	})
}

// closeCounter is a body that can be had only once.
type closeCounter struct {
	io.Reader
	closes chan struct{}
}

func (c closeCounter) Close() error {
	c.closes <- struct{}{}
	return nil
}

func TestARequestThatCannotConnectGoesElsewhereWithItsBody(t *testing.T) {
	echo := at.ServeTLS(t, http.HandlerFunc(echoBody), false)
	dead, noTLS := serve(t, nil), serve(t, nil)
	dead.Close()
	for _, next := range []http.RoundTripper{transportFor(echo), wrapper{transportFor(echo)}} {
		for i := range 6 {
			once := closeCounter{strings.NewReader("the body"), make(chan struct{}, 9)}
			req, _ := http.NewRequest(http.MethodPost, certified, []io.Reader{once, strings.NewReader("the body")}[i%2])
			if reply := at.Do(balanced(t, next, addressOf(dead), addressOf(noTLS), addressOf(echo)), req); reply.Body != "the body" {
				t.Fatalf("the reply is %+v", reply)
			}
			if i%2 == 0 {
				<-once.closes
				at.Equal(t, len(once.closes), 0)
			}
		}
		once := closeCounter{strings.NewReader(""), make(chan struct{}, 9)}
		req, _ := http.NewRequest(http.MethodPost, certified, once)
		at.Equal(t, at.Do(balanced(t, next, addressOf(dead), addressOf(noTLS)), req).Err != nil, true)
		at.Equal(t, len(once.closes), 1)
	}
}

func TestARequestThatWasSentIsNotRepeated(t *testing.T) {
	var served atomic.Int32
	drop := func(http.ResponseWriter, *http.Request) { served.Add(1); panic(http.ErrAbortHandler) }
	one, two := serve(t, drop), serve(t, drop)
	req, _ := http.NewRequest(http.MethodPost, "http://search/", strings.NewReader("pay"))
	at.Equal(t, at.Do(balanced(t, transportFor(one), addressOf(one), addressOf(two)), req).Err != nil, true)
	at.Equal(t, served.Load(), 1)
}

func TestRedirectsAndCookiesFollowTheOriginalName(t *testing.T) {
	var elsewhere *httptest.Server
	handler := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			http.SetCookie(w, &http.Cookie{Name: name, Value: "1"})
			if to, ok := map[string]string{"/here": "/end", "/away": elsewhere.URL + "/end", "/and-back": elsewhere.URL + "/back", "/back": "http://search/end"}[r.URL.Path]; ok {
				http.Redirect(w, r, to, http.StatusFound)
				return
			}
			fmt.Fprint(w, name, " ", r.Host, " ", r.Header.Get("Cookie"))
		}
	}
	elsewhere = serve(t, handler("elsewhere"))
	backend := serve(t, handler("backend"))
	for _, next := range []http.RoundTripper{transportFor(backend), wrapper{transportFor(backend)}} {
		for path, want := range map[string]string{
			"/here":     "http://search/end backend search backend=1",
			"/away":     elsewhere.URL + "/end elsewhere " + addressOf(elsewhere) + " ",
			"/and-back": "http://search/end backend search backend=1",
		} {
			jar, _ := cookiejar.New(nil)
			resp, err := (&http.Client{Jar: jar, Transport: balanced(t, next, addressOf(backend))}).Get("http://search" + path)
			if err != nil {
				t.Fatal(err)
			}
			body, _ := io.ReadAll(resp.Body)
			resp.Body.Close()
			at.Equal(t, fmt.Sprint(resp.Request.URL, " ", string(body)), want)
		}
	}
}

func TestAProxyIsUsedAsByTheBareClient(t *testing.T) {
	says := func(name string) *httptest.Server {
		return serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, name, " ", r.Host) })
	}
	proxy, backend := says("proxy"), says("backend")
	for _, test := range []struct{ exempt, backend, want string }{
		{"", addressOf(backend), "proxy search"},
		{"", "no port", "proxy search"},
		{"search", addressOf(backend), "backend search"},
		{addressOf(backend), addressOf(backend), "backend search"},
	} {
		next := &http.Transport{DialContext: dialLoopback, DisableKeepAlives: true, Proxy: func(req *http.Request) (*url.URL, error) {
			if req.URL.Host == test.exempt {
				return nil, nil
			}
			return url.Parse(proxy.URL)
		}}
		at.Equal(t, at.Get(t.Context(), balanced(t, next, test.backend), "http://search/").Body, test.want)
	}
}

func TestAWriteIsNotRepeatedWhenALaterConnectionFails(t *testing.T) {
	dead := serve(t, nil)
	dead.Close()
	var served atomic.Int32
	redirect := func(w http.ResponseWriter, r *http.Request) {
		served.Add(1)
		http.Redirect(w, r, dead.URL, http.StatusSeeOther)
	}
	one, two := serve(t, redirect), serve(t, redirect)
	next := follower{&http.Client{Transport: transportFor(one)}}
	req, _ := http.NewRequest(http.MethodPost, "http://search/", strings.NewReader("pay"))
	at.Equal(t, at.Do(balanced(t, next, addressOf(one), addressOf(two)), req).Err != nil, true)
	at.Equal(t, served.Load(), 1)
}

// follower is a transport that follows redirects by itself.
type follower struct{ *http.Client }

func (f follower) RoundTrip(req *http.Request) (*http.Response, error) { return f.Do(req) }
