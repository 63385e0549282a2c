package admin_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/fleettest"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	token  = "open-sesame"
	bearer = "Authorization: Bearer " + token
)

var errDown = errors.New("dial db://user:s3cret@db.internal: refused")

type object = map[string]any

func newPanel(t testing.TB, settings string, opts ...panel.Option) *panel.Panel {
	t.Helper()
	cfg := must(conf.Parse("circuit-breaker.default { max-failures = 3, reset-timeout = 1h }\n" + settings))
	p := must(panel.New(cfg, append([]panel.Option{panel.WithLogger(slog.New(slog.DiscardHandler))}, opts...)...))
	t.Cleanup(p.Close)
	return p
}

func call(p *panel.Panel, id string, times int, err error) {
	for range times {
		_ = p.Breaker(id).Do(context.Background(), func(context.Context) error { return err })
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func contains(t *testing.T, text, part string, want bool) {
	t.Helper()
	if strings.Contains(text, part) != want {
		t.Errorf("contains %q is %v in %s", part, !want, text)
	}
}

// fields checks some of an object's fields against JSON.
func fields(t *testing.T, got object, want string) {
	t.Helper()
	for name, value := range parse[object](want) {
		if actual, ok := got[name]; !ok || !reflect.DeepEqual(actual, value) {
			t.Errorf("%s is %v, want %v", name, actual, value)
		}
	}
}

func parse[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err.Error() + ": " + text)
	}
	return value
}

func withHeaders(r *http.Request, headers []string) *http.Request {
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	return r
}

func request(h http.Handler, method, path, body string, headers ...string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, withHeaders(httptest.NewRequest(method, path, strings.NewReader(body)), headers))
	return w
}

func get(h http.Handler, path string, headers ...string) string {
	return request(h, http.MethodGet, path, "", headers...).Body.String()
}

func control(h http.Handler, body string) *httptest.ResponseRecorder {
	return request(h, http.MethodPost, "/control", body, bearer)
}

func serve(t *testing.T, h http.Handler) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

type events struct {
	*http.Response
	lines *bufio.Reader
}

func open(t *testing.T, server *httptest.Server, path string, headers ...string) events {
	r := must(http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil))
	response := must(server.Client().Do(withHeaders(r, headers)))
	t.Cleanup(func() { response.Body.Close() })
	return events{response, bufio.NewReader(response.Body)}
}

// next returns the next event without its blank line.
func (e events) next() string {
	line := must(e.lines.ReadString('\n'))
	if blank := must(e.lines.ReadString('\n')); blank != "\n" {
		panic("an event has a second line: " + blank)
	}
	return strings.TrimSuffix(line, "\n")
}

func (e events) data() string { return strings.TrimPrefix(e.next(), "data: ") }

// pipeWriter lets a stream run without a network, and so under synctest.
type pipeWriter struct {
	*io.PipeWriter
	header http.Header
}

func (w pipeWriter) Header() http.Header { return w.header }
func (pipeWriter) WriteHeader(int)       {}
func (pipeWriter) Flush()                {}

func (w pipeWriter) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	return w.PipeWriter.Write(data)
}

func watch(t *testing.T, h http.Handler, path string, headers ...string) events {
	r, w := io.Pipe()
	t.Cleanup(func() { r.Close() })
	go h.ServeHTTP(pipeWriter{w, http.Header{}}, withHeaders(httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), headers))
	return events{lines: bufio.NewReader(r)}
}

func newFleet(t *testing.T, size int, settings ...string) (*fleettest.Fleet, http.Handler) {
	f := new(fleettest.Fleet)
	for range size {
		f.Panels = append(f.Panels, newPanel(t, strings.Join(settings, "\n")))
	}
	return f, admin.Handler(f.Panels[0], admin.WithFleet(f), admin.WithToken(token))
}
