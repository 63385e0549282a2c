package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/breakerpanel/breakerpanel/panel"
)

// carriesToken compares hashes, so that the time taken does not even tell the
// token's length.
func (h *handler) carriesToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if h.tokenHash == nil || !strings.EqualFold(scheme, "Bearer") {
		return false
	}
	hash := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return subtle.ConstantTimeCompare(hash[:], h.tokenHash[:]) == 1
}

// admit reports whether a request for data or control may go on, and answers it
// if not.
func (h *handler) admit(x exchange, isControl bool) bool {
	switch {
	case h.fromOtherOrigin(x):
		x.fail(http.StatusForbidden, "CrossOrigin", "pages of other origins cannot use this handler")
	case x.trusted, !isControl && !h.private:
		return true
	case h.tokenHash == nil && isControl:
		x.fail(http.StatusForbidden, "ControlOff", "control is off, because the service has no admin token")
	case h.tokenHash == nil:
		x.fail(http.StatusForbidden, "ReadsOff", "reads need the admin token, and the service has none")
	default:
		x.w.Header().Set("WWW-Authenticate", `Bearer realm="breakerpanel"`)
		x.fail(http.StatusUnauthorized, "Unauthorized", "the bearer token is missing or wrong")
	}
	return false
}

func (h *handler) refuseIfClosed(x exchange) bool {
	select {
	case <-h.panel.Closed():
		x.fail(http.StatusServiceUnavailable, "Shutdown", panel.ErrShutdown.Error())
		return true
	default:
		return false
	}
}
