package admin

import (
	"cmp"
	"mime"
	"net/http"
	"strings"
)

// fromOtherOrigin reports whether a page of another origin made the request.
func (h *handler) fromOtherOrigin(x exchange) bool {
	r := x.r
	// A link that someone follows shows the other origin nothing.
	if r.Method != http.MethodPost && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	// Over plain HTTP browsers do not say whose request it is, and a proxy that
	// rewrites Host leaves nothing to compare Origin with. A page that knows the
	// token, and does not just have it added by a proxy, is the operator's own.
	if r.Header.Get("Sec-Fetch-Site") == "" && (x.cannotBeCrossOrigin() || h.offersToken(r)) {
		return false
	}
	forwarded, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Host"), ",")
	for _, host := range []string{r.Host, cmp.Or(forwarded, r.Host)} {
		// Check lets every GET pass, but a stream uses up a viewer's slot, so reads count too.
		if h.origins.Check(&http.Request{Method: http.MethodPost, URL: r.URL, Host: host, Header: r.Header}) == nil {
			return false
		}
	}
	return true
}

// cannotBeCrossOrigin reports whether the request is of a kind that no page of another origin can make.
func (x exchange) cannotBeCrossOrigin() bool {
	if x.wantsSocket() {
		// A page can set neither header. A proxy may add the token for a browser.
		return x.trusted && !strings.HasPrefix(x.r.UserAgent(), "Mozilla/")
	}
	// A browser sends a preflight before it posts JSON to another origin, and the handler refuses those.
	kind, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type"))
	return x.r.Method == http.MethodPost && kind == "application/json"
}

func (x exchange) wantsSocket() bool {
	return strings.EqualFold(x.r.Header.Get("Upgrade"), "websocket")
}
