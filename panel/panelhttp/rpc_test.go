package panelhttp_test

import (
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

func frame(flags byte, content string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(content)))) + content
}

// byteByByte is a transport to a handler, whose replies arrive in the smallest parts.
type byteByByte struct{ http.Handler }

func (h byteByByte) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, req)
	resp := w.Result()
	resp.Body = io.NopCloser(iotest.DataErrReader(iotest.OneByteReader(resp.Body)))
	return resp, nil
}

// The tests module has the common forms, from connect-go itself.
func TestUnusualFormsOfAnRPCsStatus(t *testing.T) {
	const web, connect, trailers = "application/grpc-web+proto", "application/connect+json", 0x80
	success, failure := panel.Totals{Successes: 1}, panel.Totals{Failures: 1}
	unavailable := frame(trailers, "grpc-status:14\r\n")
	for name, c := range map[string]struct {
		contentType, header, status, body string
		want                              panel.Totals
	}{
		"in the headers alone":       {"application/grpc", "Grpc-Status", "14", "", failure},
		"in lower case":              {"application/grpc", "Trailer:grpc-status", "14", frame(0, "a"), failure},
		"cancelled":                  {"application/grpc", "Grpc-Status", "1", "", panel.Totals{Ignored: 1}},
		"no number":                  {"application/grpc", "Grpc-Status", "bad", "", failure},
		"no such code":               {"application/grpc", "Grpc-Status", "99", "", failure},
		"not an RPC":                 {"text/plain", "Grpc-Status", "14", unavailable, success},
		"after empty messages":       {web, "", "", frame(0, "") + frame(0, "") + unavailable, failure},
		"inside a message":           {web, "", "", frame(0, unavailable) + frame(trailers, "grpc-status: 0"), success},
		"too long":                   {web, "", "", frame(trailers, "grpc-status:14\r\na:"+strings.Repeat("b", 64<<10)), success},
		"in an unknown compression":  {web, "", "", frame(trailers|1, "grpc-status:14"), success},
		"an error with no code":      {connect, "", "", frame(2, `{"error": {}}`), failure},
		"an end that is not in JSON": {connect, "", "", frame(2, ""), success},
	} {
		t.Run(name, func(t *testing.T) {
			p := adaptertest.New(t, "default.call-timeout = off").Panel
			handler := panelhttp.Middleware(p, "server")(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", c.contentType)
				w.Header().Set(c.header, c.status)
				_, _ = io.Copy(w, iotest.HalfReader(strings.NewReader(c.body)))
			}))
			resp, err := panelhttp.Transport(p, "client", byteByByte{handler}).RoundTrip(httptest.NewRequest(http.MethodPost, "/", nil))
			if err != nil {
				t.Fatal(err)
			}
			if body, err := io.ReadAll(resp.Body); string(body) != c.body || err != nil {
				t.Errorf("the body became %q, %v", body, err)
			}
			for _, side := range p.Statuses() {
				if side.Totals != c.want {
					t.Errorf("the %s has %+v, want %+v", side.ID, side.Totals, c.want)
				}
			}
		})
	}
}
