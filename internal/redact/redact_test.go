package redact_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/breakerpanel/breakerpanel/internal/redact"
)

func TestSecretsAreTakenOut(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://h/p?key=s3cret": EOF`:                   `Get "https://h/p?REDACTED": EOF`,
		`Get "https://h?s3cret": EOF`:                         `Get "https://h?REDACTED": EOF`,
		`Get "https://h/p?q=a b\"c&key=s3cret": dial "x"`:     `Get "https://h/p?REDACTED": dial "x"`,
		`Get "https://ann:***@h:8443/p#token=s3cret": EOF`:    `Get "https://REDACTED@h:8443/p#REDACTED": EOF`,
		`Get "/p?key=s3cret": unsupported protocol scheme ""`: `Get "/p?REDACTED": unsupported protocol scheme ""`,
		`GET https://h/p?key=s3cret giving up`:                `GET https://h/p?REDACTED giving up`,
		`GET https://h/p?key=s3cret: 500 (https://h/?a=b).`:   `GET https://h/p?REDACTED: 500 (https://h/?REDACTED).`,
		`GET /v1/users?key=s3cret&b=c: 500`:                   `GET /v1/users?REDACTED: 500`,
		`https://h/p?mail=ann@example.com&key=s3cret`:         `https://h/p?REDACTED`,
		`https://s3cret@h/p`:                                  `https://REDACTED@h/p`,
		`redis://:s3cret@[::1]:6379/0`:                        `redis://REDACTED@[::1]:6379/0`,
		`postgres://ann:s3@cret@db/app?sslkey=k`:              `postgres://REDACTED@db/app?REDACTED`,
		`postgres://ann:s3/c?r#et@db/app`:                     `postgres://REDACTED@db/app`,
		`nats://a:s3cret@one:4222,nats://b:s3cret@two:4222`:   `nats://REDACTED@one:4222,nats://REDACTED@two:4222`,
		`{"error":"Get \"https://h/p?key=s3cret\": EOF"}`:     `{"error":"Get \"https://h/p?REDACTED\": EOF"}`,
	} {
		if got := redact.Text(text); got != want || redact.Text(got) != want {
			t.Errorf("%s\nbecame %s\nwant   %s", text, got, want)
		}
	}
}

func TestAPasswordThatBreaksItsURLIsTakenOut(t *testing.T) {
	for _, password := range []string{"s3 cret", "s3cret/x", "s3cret#x", "s3cret?x", "%s3cret", `s3"cret`, "s3cret\n"} {
		_, err := url.Parse("postgres://ann:" + password + "@db/app")
		if got := redact.Brief(err); strings.Contains(got, "s3") || !strings.HasPrefix(got, `parse "postgres://REDACTED": `) {
			t.Errorf("%v became %s", err, got)
		}
	}
}

func TestOtherTextStays(t *testing.T) {
	for _, text := range []string{
		`Get "https://h:8443/@scope/name": EOF`, `http://[::1]:80/users/ann@example.com`, `no user ann@example.com`,
		`near "?": syntax error`, `SELECT a FROM b WHERE c=? AND d=?`, `is https://h/p up? See #12`,
	} {
		if got := redact.Text(text); got != text {
			t.Errorf("%s became %s", text, got)
		}
	}
}
