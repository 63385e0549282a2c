package admin

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
)

//go:embed dashboard
var dashboard embed.FS

// contentTypes does not come from package mime, which the host's files can change.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// page is the dashboard in one piece. Fetched file by file, it would run into a
// proxy's rate limit, and could be mixed from two releases during an upgrade.
type page struct{ html, policy string }

var wholePage = sync.OnceValue(func() page {
	style, script := sourceOf("style.css"), withImports("main.js", map[string]bool{})
	return page{
		html: strings.NewReplacer(
			`<link rel="stylesheet" href="style.css">`, "<style>"+style+"</style>",
			`<script type="module" src="main.js"></script>`, `<script type="module">`+script+"</script>",
		).Replace(sourceOf("index.html")),
		// The page may use its own script and style and nothing else. With trusted
		// types and no policy, the browser refuses to parse any string as HTML.
		policy: fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src 'self'; connect-src 'self'; base-uri 'none'; "+
			"form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'", hashOf(script), hashOf(style)),
	}
})

// sourceOf ends lines as a browser does before it hashes them, however they were checked out.
func sourceOf(name string) string {
	content, err := dashboard.ReadFile("dashboard/" + name)
	if err != nil {
		panic(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

var importLine = regexp.MustCompile(`(?m)^import .* from '\./(.+)';\n`)

// withImports replaces each import with the module's text, the first time that it
// is met. So no two modules may declare the same name.
func withImports(name string, met map[string]bool) string {
	if met[name] {
		return ""
	}
	met[name] = true
	return importLine.ReplaceAllStringFunc(sourceOf(name), func(line string) string {
		return withImports(importLine.FindStringSubmatch(line)[1], met)
	})
}

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// serveFile needs no token: the files hold no data, and the page asks for it.
func (x exchange) serveFile(name string) {
	content, err := dashboard.ReadFile("dashboard/" + name)
	if name == "" || name == "index.html" {
		name, content, err = "index.html", []byte(wholePage().html), nil
	}
	switch {
	case err == nil:
		x.allowWriting()
		x.w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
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
