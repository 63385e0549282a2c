// Package redact takes the secrets of URLs out of text that goes to logs,
// statuses and traces.
package redact

import (
	"fmt"
	"regexp"
	"strings"
)

// secrets are replaced in order. Each pattern's two groups are what stays on either side.
var secrets = []*regexp.Regexp{
	// A URL that net/url could not parse, so that nobody can say where its parts end, and the piece that it quotes.
	regexp.MustCompile(`(parse "[^\s":]*://)(?:[^"\\]|\\.)*(")`),
	regexp.MustCompile(`(": invalid (?:port|URL escape) ")(?:[^"\\]|\\.)*(")`),
	// A user part whose password has an unescaped /, ? or #. What follows its colon is no port.
	regexp.MustCompile(`(://)[^\s"/?#@:\[]*:(?:/|\d*[^\s"/?#@\d])[^\s"@]*(@)`),
	// Any other user part.
	regexp.MustCompile(`(://)[^\s"/?#]+(@)`),
	// The query or fragment of a quoted URL, as net/http writes it. It may hold spaces.
	regexp.MustCompile(`((?:^|[^\\])"[^\s"?#]*/[^\s"?#]*[?#])(?:[^"\\]|\\.)+(")`),
	// That of a bare URL, up to any punctuation that follows it.
	regexp.MustCompile(`(://[^\s"?#]*[?#])[^\s"]*[^\s"\\.,:;)'>]()`),
	// A query with no scheme before it, as in GET /users?key=value.
	regexp.MustCompile(`([^\s?]\?)[^\s"=]+=[^\s"]*[^\s"\\.,:;)'>]()`),
}

// Text returns text with REDACTED for the user part, query and fragment of each URL.
func Text(text string) string {
	if !strings.ContainsAny(text, "@?#") && !strings.Contains(text, `parse "`) {
		return text
	}
	for _, secret := range secrets {
		text = secret.ReplaceAllString(text, "${1}REDACTED${2}")
	}
	return text
}

// Raw returns the text of an error, secrets and all, even if its Error method panics.
func Raw(err error) (text string) {
	defer func() {
		if recover() != nil {
			text = fmt.Sprintf("%T, whose Error method panicked", err)
		}
	}()
	return err.Error()
}

// Error returns err itself if its text has no secrets, and otherwise an error
// that wraps it and has none. It calls err.Error, which is users' code.
func Error(err error) error {
	if err == nil {
		return nil
	}
	text := Raw(err)
	if clean := Text(text); clean != text {
		return &redacted{clean, err}
	}
	return err
}

// Brief is the text of Error(err), cut to a length that suits a log or a page. It is empty for nil.
func Brief(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%.500s", Text(Raw(err)))
}

type redacted struct {
	text string
	err  error
}

func (r *redacted) Error() string { return r.text }
func (r *redacted) Unwrap() error { return r.err }
