package main

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	failsafetimeout "github.com/failsafe-go/failsafe-go/timeout"
	"google.golang.org/grpc"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelgrpc"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
	"github.com/breakerpanel/breakerpanel/panel/panelsql"
)

// Each adapter has a breaker and a timeout, and wraps something that does nothing.

// wrapper is one way to guard a T, such as a transport.
type wrapper[T any] struct {
	name string
	wrap func(*testing.B, T) T
}

// compareWrappers times next, bare and in each wrapper, with both kinds of context.
func compareWrappers[T any](b *testing.B, scene string, next T, use func(context.Context, T) func() error, wrappers ...wrapper[T]) {
	wrappers = append(wrappers, wrapper[T]{bare, func(_ *testing.B, next T) T { return next }})
	for _, suffix := range []string{"", ",cancellable"} {
		for _, w := range wrappers {
			b.Run(scene+suffix+"/impl="+w.name, func(b *testing.B) {
				ctx := context.Background()
				if suffix != "" {
					ctx = b.Context()
				}
				call := use(ctx, w.wrap(b, next))
				for b.Loop() {
					if err := call(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// adapterPanel names the id, since a server takes no timeout from the default.
func adapterPanel(b *testing.B) *panel.Panel {
	return newPanel(b, fmt.Sprintf("}\ncircuit-breaker.b { max-failures = 10, call-timeout = %v", timeout))
}

func failsafePolicies[R any]() []failsafe.Policy[R] {
	return []failsafe.Policy[R]{circuitbreaker.NewBuilder[R]().WithFailureThreshold(10).Build(), failsafetimeout.New[R](timeout)}
}

// emptyTransport answers with a body of its size, whose bytes cost nothing to read.
type emptyTransport struct {
	size   int
	header http.Header
}

func (t emptyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: t.header, Body: &emptyBody{t.size}, Request: req}, nil
}

type emptyBody struct{ left int }

func (*emptyBody) Close() error { return nil }

func (b *emptyBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n := min(len(p), b.left)
	b.left -= n
	return n, nil
}

func BenchmarkHTTPClient(b *testing.B) {
	for _, s := range []struct {
		name             string
		upload, download int
	}{{"100B", 0, 100}, {"1MiB", 0, 1 << 20}, {"1MiBupload", 1 << 20, 100}} {
		buffer, payload := make([]byte, 32<<10), make([]byte, s.upload) // the size that io.Copy reads in
		next := emptyTransport{s.download, http.Header{"Content-Type": {"application/json"}}}
		compareWrappers[http.RoundTripper](b, s.name, next, func(ctx context.Context, transport http.RoundTripper) func() error {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://server:8080/", bytes.NewReader(payload))
			return func() error {
				fresh := *req
				fresh.Body, _ = req.GetBody()
				resp, err := transport.RoundTrip(&fresh)
				if err != nil {
					return err
				}
				for err == nil {
					_, err = resp.Body.Read(buffer)
				}
				if !errors.Is(err, io.EOF) {
					return err
				}
				return resp.Body.Close()
			}
		}, wrapper[http.RoundTripper]{ours, func(b *testing.B, next http.RoundTripper) http.RoundTripper {
			return panelhttp.Transport(adapterPanel(b), "b", next)
		}}, wrapper[http.RoundTripper]{"failsafe", func(_ *testing.B, next http.RoundTripper) http.RoundTripper {
			return failsafehttp.NewRoundTripper(next, failsafePolicies[*http.Response]()...)
		}})
	}
}

type emptyWriter struct{ header http.Header }

func (w *emptyWriter) Header() http.Header       { return w.header }
func (*emptyWriter) WriteHeader(int)             {}
func (*emptyWriter) Write(p []byte) (int, error) { return len(p), nil }

func BenchmarkHTTPServer(b *testing.B) {
	for _, s := range []struct {
		name         string
		size, writes int
	}{{"100B", 100, 1}, {"1MiB", 32 << 10, 32}} {
		chunk := make([]byte, s.size)
		next := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for range s.writes {
				_, _ = w.Write(chunk)
			}
		})
		compareWrappers[http.Handler](b, s.name, next, func(ctx context.Context, handler http.Handler) func() error {
			w := &emptyWriter{http.Header{}}
			req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
			return func() error {
				if handler.ServeHTTP(w, req); len(w.header) > 0 {
					return fmt.Errorf("the middleware answered, with %v", w.header)
				}
				return nil
			}
		}, wrapper[http.Handler]{ours, func(b *testing.B, next http.Handler) http.Handler {
			return panelhttp.Middleware(adapterPanel(b), "b")(next)
		}}, wrapper[http.Handler]{"failsafe", func(_ *testing.B, next http.Handler) http.Handler {
			return failsafehttp.NewHandler(next, failsafePolicies[*http.Response]()...)
		}})
	}
}

const method = "/shop.Orders/Get"

// Interceptors never look into a message, so gRPC has one size.
func BenchmarkGRPCClient(b *testing.B) {
	through := func(intercept grpc.UnaryClientInterceptor, next grpc.UnaryInvoker) grpc.UnaryInvoker {
		return func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, opts ...grpc.CallOption) error {
			return intercept(ctx, method, req, reply, cc, next, opts...)
		}
	}
	var next grpc.UnaryInvoker = func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	for scene, opts := range map[string][]panelgrpc.Option{"unary": nil, "perMethod": {panelgrpc.PerMethod()}} {
		compareWrappers(b, scene, next, func(ctx context.Context, invoke grpc.UnaryInvoker) func() error {
			return func() error { return invoke(ctx, method, nil, nil, nil) }
		}, wrapper[grpc.UnaryInvoker]{ours, func(b *testing.B, next grpc.UnaryInvoker) grpc.UnaryInvoker {
			return through(panelgrpc.UnaryClientInterceptor(adapterPanel(b), "b", opts...), next)
		}}, wrapper[grpc.UnaryInvoker]{"failsafe", func(_ *testing.B, next grpc.UnaryInvoker) grpc.UnaryInvoker {
			return through(failsafegrpc.NewUnaryClientInterceptor(failsafePolicies[any]()...), next)
		}})
	}
}

func BenchmarkGRPCServer(b *testing.B) {
	through := func(intercept grpc.UnaryServerInterceptor, next grpc.UnaryHandler) grpc.UnaryHandler {
		info := &grpc.UnaryServerInfo{FullMethod: method}
		return func(ctx context.Context, req any) (any, error) { return intercept(ctx, req, info, next) }
	}
	var next grpc.UnaryHandler = func(context.Context, any) (any, error) { return nil, nil }
	compareWrappers(b, "unary", next, func(ctx context.Context, handle grpc.UnaryHandler) func() error {
		return func() error { _, err := handle(ctx, nil); return err }
	}, wrapper[grpc.UnaryHandler]{ours, func(b *testing.B, next grpc.UnaryHandler) grpc.UnaryHandler {
		return through(panelgrpc.UnaryServerInterceptor(adapterPanel(b), "b"), next)
	}}, wrapper[grpc.UnaryHandler]{"failsafe", func(_ *testing.B, next grpc.UnaryHandler) grpc.UnaryHandler {
		return through(failsafegrpc.NewUnaryServerInterceptor(failsafePolicies[any]()...), next)
	}})
}

// emptyDriver is its own connection. It resets sessions, as the common drivers do.
type emptyDriver struct {
	driver.Connector
	driver.Conn
	rows int
}

func (d *emptyDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (*emptyDriver) ResetSession(context.Context) error             { return nil }
func (*emptyDriver) Close() error                                   { return nil }

func (*emptyDriver) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.ResultNoRows, nil
}

func (d *emptyDriver) QueryContext(context.Context, string, []driver.NamedValue) (driver.Rows, error) {
	return &emptyRows{d.rows}, nil
}

type emptyRows struct{ left int }

func (*emptyRows) Columns() []string { return nil }
func (*emptyRows) Close() error      { return nil }

func (r *emptyRows) Next([]driver.Value) error {
	if r.left--; r.left < 0 {
		return io.EOF
	}
	return nil
}

// No peer has an adapter for SQL.
func BenchmarkSQL(b *testing.B) {
	for _, s := range []struct {
		name string
		rows int
	}{{"exec", 0}, {"1row", 1}, {"1000rows", 1000}} {
		compareWrappers[driver.Connector](b, s.name, &emptyDriver{rows: s.rows}, func(ctx context.Context, connector driver.Connector) func() error {
			db := sql.OpenDB(connector)
			b.Cleanup(func() { db.Close() })
			if s.rows == 0 {
				return func() error { _, err := db.ExecContext(ctx, ""); return err }
			}
			return func() error {
				rows, err := db.QueryContext(ctx, "")
				if err != nil {
					return err
				}
				for rows.Next() {
				}
				return rows.Err()
			}
		}, wrapper[driver.Connector]{ours, func(b *testing.B, next driver.Connector) driver.Connector {
			return panelsql.Connector(adapterPanel(b), "b", next)
		}})
	}
}

// BenchmarkUpload sends a file of 4 MiB to a real server on loopback, under call-timeout = auto.
func BenchmarkUpload(b *testing.B) {
	notInTheTable(b)
	const size = 4 << 20
	path := filepath.Join(b.TempDir(), "upload")
	if err := os.WriteFile(path, make([]byte, size), 0o600); err != nil {
		b.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	bare := server.Client().Transport
	for name, transport := range map[string]http.RoundTripper{ours: panelhttp.Transport(newPanel(b, ""), "b", bare), "bare": bare} {
		b.Run("impl="+name, func(b *testing.B) {
			for b.Loop() {
				file, _ := os.Open(path)
				req, _ := http.NewRequest(http.MethodPut, server.URL, file)
				req.ContentLength = size
				resp, err := transport.RoundTrip(req)
				if err != nil || resp.Body.Close() != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
