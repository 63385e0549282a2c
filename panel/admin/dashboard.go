package admin

import (
	"cmp"
	"embed"
	"net/http"
	"net/url"
	"path"
)

// contentSecurityPolicy lets the page use its own files and nothing else. With
// trusted types and no policy, the browser refuses to parse any string as HTML.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed dashboard
var dashboard embed.FS

// contentTypes does not come from package mime, which the host's files can change.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// serveFile needs no token: the files hold no data, and the page asks for it.
func (x exchange) serveFile(name string) {
	file := cmp.Or(name, "index.html")
	content, err := dashboard.ReadFile("dashboard/" + file)
	switch {
	case err == nil:
		x.allowWriting()
		x.w.Header().Set("Content-Type", contentTypes[path.Ext(file)])
		x.w.Header().Set("Referrer-Policy", "no-referrer")
		_, _ = x.w.Write(content)
	case x.r.URL.Path == "" || name == "circuit-breaker":
		// This is the root without the slash that the page's links need. The
		// address is relative, since a proxy may have taken a prefix off.
		x.w.Header().Set("Location", "./"+url.PathEscape(name)+"/")
		x.w.WriteHeader(http.StatusTemporaryRedirect)
	default:
		x.fail(http.StatusNotFound, "NotFound", "the paths here are current, stream, hystrix.stream, breaker, fleet and control")
	}
}
