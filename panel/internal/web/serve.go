package web

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"strings"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// IsStream reports whether a reply with this header is meant never to end.
func IsStream(header http.Header) bool {
	values := header["Content-Type"]
	if len(values) == 0 {
		return false
	}
	mediaType, _, _ := strings.Cut(values[0], ";")
	mediaType = strings.TrimSpace(mediaType)
	return strings.EqualFold(mediaType, "text/event-stream") || strings.EqualFold(mediaType, "multipart/x-mixed-replace")
}

// StatusError is the error by which names such as http.404 match a reply. It
// is nil for a plain success, which no classifier should take for an error.
func StatusError(status int) error {
	if status < http.StatusMultipleChoices {
		return nil
	}
	return panel.HTTPStatus(status)
}

// Refuse answers a request for which Acquire failed with err.
func Refuse(w http.ResponseWriter, err error) {
	r, ok := ReplyFor(err)
	if !ok { // Its context has ended. Silence would be sent as 200.
		r = Reply{Name: "Cancelled", Detail: context.Canceled.Error(), status: http.StatusServiceUnavailable}
		if errors.Is(err, context.DeadlineExceeded) {
			r, _ = ReplyFor(panel.ErrTimeout)
		}
	}
	r.Write(w)
}

// Enter returns the request for the handler.
func Enter(r *http.Request, call *adapter.Call) *http.Request {
	// A call's own context is a pointer. Comparing other kinds can panic.
	if ctx := call.Context(); reflect.TypeOf(ctx).Kind() == reflect.Pointer && ctx != r.Context() {
		return r.WithContext(ctx)
	}
	return r
}

// Serve runs a handler as the call's one attempt.
func Serve(call *adapter.Call, handle func()) {
	_ = call.Try(func(context.Context) adapter.Attempt {
		handle()
		return adapter.Attempt{}
	})
}

// CopyBack passes back what handlers note in a request: outer middleware reads the
// pattern, and the server removes the form's temporary files.
func CopyBack(outer, inner *http.Request) {
	if inner.Pattern != outer.Pattern || inner.MultipartForm != outer.MultipartForm {
		outer.Pattern, outer.MultipartForm = inner.Pattern, inner.MultipartForm
	}
}

// Stream judges a request whose reply has turned out to be a stream, and takes
// away its timeout. Its handler still uses capacity, so it keeps its slot.
func Stream(call *adapter.Call) {
	call.Report(adapter.Success, nil)
	call.Lift()
}

// Finish ends a request by the status of its reply and its handler's error, if
// any. It reports whether the request's time was up.
func Finish(call *adapter.Call, status int, cause error) (timedOut bool) {
	verdict, err := adapter.Success, StatusError(status)
	if status >= http.StatusInternalServerError {
		verdict = adapter.Failure
	}
	if err != nil && cause != nil {
		err = errors.Join(err, cause)
	}
	_ = call.End(verdict, err)
	return errors.Is(call.Err(context.Canceled), panel.ErrTimeout)
}
