package admin_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

// largeBreakers make current about as long as 10,000 with short ids do.
const largeBreakers = 6

// enlarge adds breakers whose ids take a megabyte each.
func enlarge(p *panel.Panel, breakers int) *panel.Panel {
	for i := range breakers {
		call(p, fmt.Sprint(i, strings.Repeat("x", 1<<20)), 1, nil)
	}
	return p
}

func liveMegabytes() int {
	runtime.GC()
	runtime.GC() // The first leaves what is in pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 20)
}

// The writers of these clients have no deadlines, as under some middleware.
func TestStalledReadersHoldLittleAndLockNobodyOut(t *testing.T) {
	for path, copiesOfID := range map[string]int{
		"/current": 1, "/stream": 1, "/hystrix.stream": 3, "/dashboard.stream?scope=instance": 1, "/dashboard.stream": 1, "/overview": 1, "/fleet": 2,
	} {
		t.Run(path, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, h := newFleet(t, 1)
				enlarge(f.Panels[0], largeBreakers/copiesOfID)
				before := liveMegabytes()
				for range 7 {
					must(watch(t, h, path).lines.ReadByte())
					time.Sleep(1100 * time.Millisecond)
				}
				time.Sleep(5 * time.Second)
				if held := liveMegabytes() - before; held > 30 {
					t.Errorf("they hold %d MB", held)
				}
				start := time.Now()
				must(io.CopyN(io.Discard, watch(t, h, path).lines, largeBreakers<<20))
				equal(t, time.Since(start), 0)
			})
		})
	}
}

func TestAReaderWhoKeepsGoingOutlastsStalledOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := enlarge(newPanel(t, ""), largeBreakers)
		client := serveInMemory(t.Context(), t, admin.Handler(p, admin.WithToken(token)))
		ask := func(headers ...string) (body io.Reader, waited time.Duration) {
			time.Sleep(time.Millisecond)
			start := time.Now()
			response := must(client.Do(withHeaders(must(http.NewRequest(http.MethodGet, "http://service/current", nil)), headers)))
			t.Cleanup(func() { response.Body.Close() })
			return response.Body, time.Since(start)
		}
		slow, _ := ask()
		var reading sync.WaitGroup
		defer reading.Wait()
		reading.Go(func() {
			var err error
			for ; err == nil; time.Sleep(100 * time.Millisecond) {
				_, err = io.CopyN(io.Discard, slow, 100<<10)
			}
			equal(t, err, io.EOF)
		})
		first, _ := ask()
		for range 6 {
			if _, waited := ask(); waited > time.Second {
				t.Errorf("a reader waited %v", waited)
			}
		}
		_, waited := ask(bearer)
		equal(t, waited, 0)
		_, err := io.ReadAll(first)
		equal(t, err, io.ErrUnexpectedEOF)

		call(p, "latest", 1, nil)
		body, _ := ask()
		fields(t, parse[[]object](string(must(io.ReadAll(body))))[largeBreakers], `{"id": "latest"}`)
	})
}

func TestALargeFrameIsOneWebSocketMessage(t *testing.T) {
	conn := dial(t, serve(t, admin.Handler(enlarge(newPanel(t, ""), largeBreakers))).URL)
	conn.SetReadLimit(-1)
	_, message, err := conn.Read(t.Context())
	equal(t, err, nil)
	equal(t, len(parse[[]object](string(message))), largeBreakers)
}

// costlyError makes each rendering that shows it take 100 ms, and counts them.
type costlyError struct{ shown *atomic.Int64 }

func (e costlyError) Error() string {
	if e.shown.Add(1) > 0 {
		time.Sleep(100 * time.Millisecond)
	}
	return "down"
}

func TestReadersInALoopLeaveMostOfTheTimeFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, shown := newPanel(t, ""), new(atomic.Int64)
		shown.Store(-1000) // The breaker may show it too, at no cost.
		call(p, "db", 3, costlyError{shown})
		synctest.Wait()
		shown.Store(0)
		h, start := admin.Handler(p, admin.WithToken(token)), time.Now()
		var readers sync.WaitGroup
		for range 10 {
			readers.Go(func() {
				for time.Since(start) < time.Minute {
					asked := time.Now()
					contains(t, get(h, "/current", bearer), "down", true)
					if waited := time.Since(asked); waited > time.Second {
						t.Errorf("a reader waited %v", waited)
					}
				}
			})
		}
		readers.Wait()
		if busy := time.Duration(shown.Load()) * 100 * time.Millisecond; busy < 10*time.Second || busy > 17*time.Second {
			t.Errorf("it was busy for %v of a minute", busy)
		}
	})
}

func TestLoopsDoNotEachAskTheFleet(t *testing.T) {
	for name, c := range map[string]struct {
		method, path string
		headers      []string
		hangsUp      bool
		perSecond    int
	}{
		"fleet":                {http.MethodGet, "/fleet", nil, false, 1},
		"fleet, hanging up":    {http.MethodGet, "/fleet", nil, true, 1},
		"breaker, hanging up":  {http.MethodGet, "/breaker?id=db", nil, true, 1},
		"streams":              {http.MethodGet, "/dashboard.stream", nil, true, 1},
		"fleet with the token": {http.MethodGet, "/fleet", []string{bearer}, false, 5},
		"orders to no breaker": {http.MethodPost, "/control", []string{bearer}, false, 5},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f, h := newFleet(t, 2)
				ctx, hangUp := context.WithCancel(t.Context())
				defer hangUp()
				if c.hangsUp {
					hangUp()
				}
				const seconds = 20
				for start := time.Now(); time.Since(start) < seconds*time.Second; time.Sleep(10 * time.Millisecond) {
					r := httptest.NewRequestWithContext(ctx, c.method, c.path, strings.NewReader(`{"id": "none", "action": "trip"}`))
					h.ServeHTTP(httptest.NewRecorder(), withHeaders(r, c.headers))
				}
				if f.Views == 0 || f.Views > seconds*c.perSecond {
					t.Errorf("it asked the fleet %d times in %d s", f.Views, seconds)
				}
			})
		})
	}
}

func TestASharedViewShowsWhatItMust(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, h := newFleet(t, 2)
		call(f.Panels[1], "db", 1, nil)
		time.Sleep(time.Millisecond)
		for _, path := range []string{"/fleet", "/breaker?id=db"} {
			for action, state := range map[string]string{"trip": "open", "reset": "closed"} {
				get(h, path)
				control(h, fmt.Sprintf(`{"id": "db", "action": %q}`, action))
				contains(t, get(h, path), `"name":"b","silent":false,"id":"db","state":"`+state, true)
			}
		}
		get(h, "/fleet", bearer)
		call(f.Panels[1], "first", 1, nil)
		contains(t, get(h, "/fleet", bearer), "first", true)
		get(h, "/fleet")
		call(f.Panels[1], "second", 1, nil)
		time.Sleep(time.Second)
		contains(t, get(h, "/fleet"), "second", true)
	})
}

func TestAViewerWhoseRequestNeverEndsLosesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := admin.Handler(newPanel(t, ""), admin.WithMaxViewers(1))
		client := connectInMemory(t, &http.Server{Handler: h})
		conn := must(client.Transport.(*http.Transport).DialContext(t.Context(), "", ""))
		defer conn.Close()
		must(io.WriteString(conn, "GET /stream HTTP/1.1\r\nHost: service\r\nContent-Length: 1\r\n\r\n"))
		synctest.Wait()
		equal(t, request(h, http.MethodHead, "/stream", "").Code, http.StatusServiceUnavailable)
		time.Sleep(11 * time.Second)
		equal(t, request(h, http.MethodHead, "/stream", "").Code, http.StatusOK)
	})
}

func TestShutdownEndsStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &http.Server{Handler: admin.Handler(newPanel(t, ""))}
		client := connectInMemory(t, server)
		response := must(client.Get(inMemory))
		conn, _, err := websocket.Dial(t.Context(), inMemory, &websocket.DialOptions{HTTPClient: client})
		equal(t, err, nil)
		var viewers sync.WaitGroup
		viewers.Go(func() { _, _ = io.Copy(io.Discard, response.Body) })
		viewers.Go(func() {
			for err == nil {
				_, _, err = conn.Read(t.Context())
			}
		})
		time.Sleep(time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := server.Shutdown(ctx); err != nil {
			t.Fatal(err)
		}
		viewers.Wait()
		equal(t, websocket.CloseStatus(err), websocket.StatusGoingAway)
	})
}
