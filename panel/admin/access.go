package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/breakerpanel/breakerpanel/panel"
)

// socketProtocol is the subprotocol that a browser offers beside its token, since
// the server must choose one and should not send the token back.
const socketProtocol = "breakerpanel"

func (h *handler) carriesToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && h.isToken(token) || h.offersToken(r)
}

// offersToken reports whether the token is among a WebSocket's subprotocols, the
// only header of one that a page can set.
func (h *handler) offersToken(r *http.Request) bool {
	for offer := range strings.SplitSeq(r.Header.Get("Sec-WebSocket-Protocol"), ",") {
		if digits, ok := strings.CutPrefix(strings.TrimSpace(offer), "bearer."); ok {
			token, err := hex.DecodeString(digits)
			return err == nil && h.isToken(string(token))
		}
	}
	return false
}

// isToken compares hashes, so that the time taken does not even tell the token's length.
func (h *handler) isToken(token string) bool {
	if h.tokenHash == nil {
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
