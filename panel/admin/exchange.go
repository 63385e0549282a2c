package admin

import (
	"encoding/json"
	"net/http"
	"time"
)

// clientTimeout is how long a client may take over one frame, reply or request body.
const clientTimeout = 10 * time.Second

// exchange is a request and the writer of its response.
type exchange struct {
	w http.ResponseWriter
	r *http.Request
	// trusted is whether it carries the token.
	trusted bool
}

// allowWriting replaces the server's WriteTimeout. A writer that has no
// deadlines refuses, and there is then nothing to be done.
func (x exchange) allowWriting() {
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(clientTimeout))
}

// limitReading bounds the wait for a request's body. The server reads one before
// it sends the answer, even to a GET, and no write deadline ends that.
func (x exchange) limitReading() {
	if x.r.ContentLength != 0 {
		_ = http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(clientTimeout))
	}
}

func (x exchange) refuseMethod(allowed string) {
	x.w.Header().Set("Allow", allowed)
	x.fail(http.StatusMethodNotAllowed, "MethodNotAllowed", "this path takes "+allowed)
}

func (x exchange) fail(status int, name, detail string) { x.reply(status, problem(name, detail)) }

func problem(name, detail string) []byte {
	return encode(struct {
		Name   string `json:"name"`
		Detail string `json:"detail"`
	}{name, detail})
}

func (x exchange) reply(status int, body []byte) {
	x.beginReply(status)
	_, _ = x.w.Write(body)
}

func (x exchange) beginReply(status int) {
	x.allowWriting()
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
}

// encode is for this package's own types, which always have a JSON form.
func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
