package panelhttp

import (
	"io"
	"net/http"

	"github.com/breakerpanel/breakerpanel/panel/internal/web"
)

// rpcReply is a reply whose status is in its last frame or in its trailers.
type rpcReply struct {
	response *http.Response
	frames   *web.Frames // may be nil
}

func newRPCReply(resp *http.Response) *rpcReply { return &rpcReply{resp, web.FramesOf(resp.Header)} }

// read takes the result of a Read, and returns any error that has come with it.
func (r *rpcReply) read(p []byte, err error) *web.RPCError {
	if status := r.frames.Scan(p); status != nil || err != io.EOF { //nolint:errorlint // Trailers come only with a clean end.
		return status
	}
	return web.RPCErrorIn(r.response.Trailer)
}
