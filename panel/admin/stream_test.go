package admin_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/gin-gonic/gin"

	"github.com/breakerpanel/breakerpanel/panel/admin"
)

func TestItWorksHoweverItIsMounted(t *testing.T) {
	p := newPanel(t, "")
	call(p, "db", 1, nil)
	h := admin.Handler(p)
	mux := http.NewServeMux()
	mux.Handle("/plain/current/", h)
	mux.Handle("/stripped/", http.StripPrefix("/stripped", h))
	mux.Handle("/stripped", http.StripPrefix("/stripped", h))
	mux.Handle("/slash/", http.StripPrefix("/slash/", h))
	mux.Handle("/hystrix.stream", h)
	gin.SetMode(gin.TestMode)
	router := gin.New()
	router.Any("/gin/*rest", gin.WrapH(h))
	mux.Handle("/gin/", router)
	server := serve(t, mux)

	contains(t, open(t, server, "/hystrix.stream").data(), "HystrixCommand", true)
	for _, prefix := range []string{"/plain/current", "/stripped", "/slash", "/gin"} {
		for path, want := range map[string]string{"": "<title>", "/": "<title>", "/main.js": "import", "/current": `"db"`, "/nothing": "NotFound"} {
			contains(t, string(must(io.ReadAll(open(t, server, prefix+path).Body))), want, true)
		}
		equal(t, open(t, server, prefix).Request.URL.Path, prefix+"/")
		contains(t, open(t, server, prefix+"/stream").next(), `data: [{"id":"db"`, true)
		kind, message, err := dial(t, server.URL+prefix).Read(t.Context())
		equal(t, err, nil)
		equal(t, kind, websocket.MessageText)
		equal(t, len(parse[[]object](string(message))), 1)
	}
}

func dial(t *testing.T, prefix string) *websocket.Conn {
	t.Helper()
	conn, _, err := websocket.Dial(t.Context(), prefix+"/stream", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

// pipes is a network in memory with deadlines and no buffers, for synctest.
type pipes struct {
	net.Listener
	conns chan net.Conn
	close func()
}

func (l *pipes) Close() error { l.close(); return nil }

func (l *pipes) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// serveInMemory returns a client of a server whose timeouts are one second.
func serveInMemory(ctx context.Context, t *testing.T, h http.Handler) *http.Client {
	return connectInMemory(t, &http.Server{
		Handler: h, ReadTimeout: time.Second, WriteTimeout: time.Second, BaseContext: func(net.Listener) context.Context { return ctx },
	})
}

func connectInMemory(t *testing.T, server *http.Server) *http.Client {
	conns := make(chan net.Conn)
	go func() { _ = server.Serve(&pipes{conns: conns, close: sync.OnceFunc(func() { close(conns) })}) }()
	t.Cleanup(func() { server.Close() })
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, conn := net.Pipe()
		conns <- conn
		return client, nil
	}}}
}

const inMemory = "http://service/stream"

func TestStreamsOutlastTimeoutsAndEndWithTheirContextOrThePanel(t *testing.T) {
	for _, closesPanel := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			p := newPanel(t, "")
			ctx, end := context.WithCancel(t.Context())
			defer end()
			client := serveInMemory(ctx, t, admin.Handler(p))
			response := must(client.Get(inMemory))
			conn, _, err := websocket.Dial(t.Context(), inMemory, &websocket.DialOptions{HTTPClient: client})
			equal(t, err, nil)
			equal(t, conn.Write(t.Context(), websocket.MessageText, []byte("ignored")), nil)
			stop := end
			if closesPanel {
				stop = p.Close
			}
			start := time.Now()
			time.AfterFunc(59*time.Second, stop)
			var readers sync.WaitGroup
			readers.Go(func() { equal(t, string(must(io.ReadAll(response.Body))), strings.Repeat("data: []\n\n", 30)) })
			messages := -1
			for ; err == nil; messages++ {
				_, _, err = conn.Read(t.Context())
			}
			readers.Wait()
			equal(t, messages, 30)
			equal(t, websocket.CloseStatus(err), websocket.StatusGoingAway)
			equal(t, time.Since(start), 59*time.Second)
		})
	}
}

func TestPlacesAreLimitedAndFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPanel(t, "")
		h := admin.Handler(p, admin.WithMaxViewers(2), admin.WithToken(token))
		client := serveInMemory(t.Context(), t, h)
		head := func(headers ...string) *httptest.ResponseRecorder {
			synctest.Wait()
			return request(h, http.MethodHead, "/hystrix.stream", "", headers...)
		}
		fill := func() (*http.Response, *websocket.Conn) {
			response := must(client.Get(inMemory))
			equal(t, head().Code, http.StatusOK)
			conn, _, err := websocket.Dial(t.Context(), inMemory, &websocket.DialOptions{HTTPClient: client})
			equal(t, err, nil)
			contains(t, head().Body.String(), "MaxConcurrentConnections reached: 2", true)
			return response, conn
		}
		for range 3 { // They vanish.
			response, conn := fill()
			response.Body.Close()
			_ = conn.CloseNow()
			synctest.Wait()
		}

		stalled, stalledConn := fill()
		defer stalled.Body.Close()
		defer func() { _ = stalledConn.CloseNow() }()
		other, start := watch(t, h, "/stream", bearer), time.Now()
		for range 9 {
			other.next()
		}
		equal(t, time.Since(start), 16*time.Second)
		response, conn := fill()
		response.Body.Close()
		_ = conn.CloseNow()
	})
}

func TestOtherOriginsCannotOpenASocket(t *testing.T) {
	server := serve(t, admin.Handler(newPanel(t, "")))
	_, response, _ := websocket.Dial(t.Context(), server.URL+"/stream", &websocket.DialOptions{HTTPHeader: http.Header{"Origin": {"http://other.example"}}})
	equal(t, response.StatusCode, http.StatusForbidden)
}

func TestAStreamOverHTTP2(t *testing.T) {
	p := newPanel(t, "")
	server := httptest.NewUnstartedServer(admin.Handler(p))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)
	for range 20 {
		open(t, server, "/stream").Body.Close()
	}
	feed := open(t, server, "/hystrix.stream")
	equal(t, fmt.Sprint(feed.ProtoMajor, feed.Header["Content-Type"]), "2 [text/event-stream;charset=UTF-8]")
	equal(t, feed.next()+feed.next(), "ping: ping: ")
}
