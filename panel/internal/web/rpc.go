package web

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/internal/errtext"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// IsRPC reports whether a reply is in gRPC, gRPC-Web or Connect's form for streams.
// Its HTTP status is then 200, however the call has ended.
func IsRPC(mediaType string) bool {
	return errtext.HasPrefix(mediaType, "application/grpc", "application/connect+")
}

// rpcCodes gives each code of gRPC the name and the HTTP status that it has in Connect.
var rpcCodes = [...]struct {
	name   string
	status panel.HTTPStatus
}{
	1: {"canceled", 499}, {"unknown", 500}, {"invalid_argument", 400}, {"deadline_exceeded", 504},
	{"not_found", 404}, {"already_exists", 409}, {"permission_denied", 403}, {"resource_exhausted", 429},
	{"failed_precondition", 400}, {"aborted", 409}, {"out_of_range", 400}, {"unimplemented", 501},
	{"internal", 500}, {"unavailable", 503}, {"data_loss", 500}, {"unauthenticated", 401},
}

const (
	// unknownCode stands for any that cannot be read, as it does for gRPC's own clients.
	unknownCode          = 2
	deadlineExceededCode = 4
)

// RPCError is a status other than OK.
type RPCError struct {
	code    uint32
	message string
}

func (e *RPCError) Error() string {
	return fmt.Sprintf("gRPC status %s: %s", rpcCodes[e.code].name, e.message)
}

// Unwrap lets names such as http.404 match, as they do for a unary reply of Connect.
func (e *RPCError) Unwrap() error { return rpcCodes[e.code].status }

// Verdict is what the status says of the server.
func (e *RPCError) Verdict() adapter.Verdict {
	return adapter.Verdict(answer.OfGRPC(e.code, e.message).Outcome())
}

// verdictInServer is Verdict for the server's own breaker.
func (e *RPCError) verdictInServer(req *http.Request) adapter.Verdict {
	switch v := e.Verdict(); {
	case v == adapter.Overloaded: // That hint is for a client's limit.
		return adapter.Failure
	case e.code == deadlineExceededCode && field(req.Header, "Grpc-Timeout", "Connect-Timeout-Ms") != "":
		return adapter.Ignored // One client's short deadlines must not open the circuit for all.
	default:
		return v
	}
}

// RPCErrorIn returns the status in headers or trailers, or nil if it is OK or is not there.
func RPCErrorIn(fields http.Header) *RPCError {
	// A handler writes a trailer that it has not announced with a prefix, which keeps the name from being made canonical.
	status := field(fields, "Grpc-Status", http.TrailerPrefix+"Grpc-Status", http.TrailerPrefix+"grpc-status")
	code, err := strconv.ParseUint(status, 10, 32)
	switch {
	case status == "", err == nil && code == 0:
		return nil
	case err != nil, code >= uint64(len(rpcCodes)):
		code = unknownCode
	}
	message := field(fields, "Grpc-Message", http.TrailerPrefix+"Grpc-Message", http.TrailerPrefix+"grpc-message")
	if decoded, err := url.PathUnescape(message); err == nil {
		message = decoded
	}
	return &RPCError{uint32(code), message}
}

// field returns the first value under any of the names.
func field(fields http.Header, names ...string) string {
	for _, name := range names {
		if values := fields[name]; len(values) > 0 {
			return values[0]
		}
	}
	return ""
}
