package adaptertest

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"testing"
)

// Pick returns one of the choices.
func Pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// Bytes returns random data, of a size that is on either side of the usual buffers.
func Bytes(random *rand.Rand) []byte {
	data := make([]byte, random.IntN(Pick(random, 1, 100, 1500, 5000, 100_000)))
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

// Scripted is a handler that answers at random, from the seed in the request's query.
func Scripted(w http.ResponseWriter, r *http.Request) {
	seed, _ := strconv.ParseUint(r.URL.RawQuery, 10, 64)
	random := rand.New(rand.NewPCG(seed, 1))
	got, err := io.ReadAll(r.Body)
	w.Header().Set("Request", fmt.Sprintf("%s %v %v %v %v %x %v", r.Method, r.Header, r.ContentLength, r.TransferEncoding, r.Trailer, sha256.Sum256(got), err))
	w.Header()["Content-Type"] = Pick(random, []string{"text/plain"}, []string{"text/event-stream"}, []string{"application/x-ndjson"})
	body, trailer := Bytes(random), false
	switch random.IntN(5) {
	case 0:
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	case 1:
		w.Header().Set("Trailer", "Sum")
		trailer = true
	case 2:
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, _ = zipper.Write(body)
		_ = zipper.Close()
		w.Header().Set("Content-Encoding", "gzip")
		body = zipped.Bytes()
	}
	status := Pick(random, 0, 0, 0, 200, 201, 204, 304, 404, 429, 500, 503)
	if status != 0 {
		w.WriteHeader(status)
	}
	for len(body) > 0 {
		part := body[:1+random.IntN(len(body))]
		switch body = body[len(part):]; random.IntN(4) {
		case 0:
			_, _ = io.WriteString(w, string(part)) //nolint:staticcheck // It is WriteString that is being tried.
		case 1:
			_, _ = io.Copy(w, io.MultiReader(bytes.NewReader(part)))
		case 2:
			w.(http.Flusher).Flush()
			fallthrough
		default:
			_, _ = w.Write(part)
		}
	}
	hasBody := r.Method != http.MethodHead && status != http.StatusNoContent && status != http.StatusNotModified
	if trailer {
		w.Header().Set("Sum", r.URL.RawQuery)
	} else if hasBody && w.Header().Get("Content-Length") == "" && seed%7 == 0 {
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
}

var streamID = regexp.MustCompile(`stream ID \d+`)

// Transcripts returns a function that sends a random request to [Scripted], and
// describes all that a caller can see of the reply.
func Transcripts(transport http.RoundTripper, url string) func(seed uint64) string {
	return func(seed uint64) string { return transcript(transport, url, seed) }
}

func transcript(transport http.RoundTripper, url string, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 2))
	data := bytes.NewReader(Bytes(random))
	req, _ := http.NewRequest(Pick(random, "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"), fmt.Sprint(url, "?", seed),
		Pick[io.Reader](random, nil, data, io.MultiReader(data, bytes.NewReader([]byte("end")))))
	req.Header.Set(Pick(random, "Idempotency-Key", "Other", "Other", "Bad Name"), Pick(random, "", "7"))
	if req.Body != nil && req.GetBody == nil {
		req.Trailer = http.Header{"Sent": {"all"}}
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return streamID.ReplaceAllString(err.Error(), "")
	}
	body, err := io.ReadAll(resp.Body)
	resp.Header.Del("Date")
	return streamID.ReplaceAllString(fmt.Sprintf("%s %s %v %v %v %v %d %x %v %v %v %v", resp.Proto, resp.Status, resp.Header, resp.ContentLength,
		resp.TransferEncoding, resp.Uncompressed, len(body), sha256.Sum256(body), err, resp.Trailer, resp.Request.Context().Err(), resp.Body.Close()), "")
}

// Compare checks that two ways to get a transcript agree for each seed.
func Compare(t *testing.T, bare, wrapped func(seed uint64) string) {
	t.Helper()
	for seed := range uint64(100) {
		if want, got := bare(seed), wrapped(seed); got != want {
			t.Fatalf("seed %d:\nbare:    %s\nwrapped: %s", seed, want, got)
		}
	}
}

// Transparent are settings under which the circuit stays closed and no time runs out.
var Transparent = []string{
	"b { max-failures = off, call-timeout = auto }",
	"b { max-failures = off, call-timeout = off }",
	"b { max-failures = off, call-timeout = 1m, attempt-timeout = 30s, max-concurrent-calls = 4, max-attempts = 2, retry-backoff = 1ms }",
}
