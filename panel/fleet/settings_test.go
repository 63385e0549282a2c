package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

func file(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

func block(format string, args ...any) string {
	return "breaker-panel.fleet {" + fmt.Sprintf(format, args...) + "}"
}

func TestUnusableSettings(t *testing.T) {
	t.Parallel()
	junk, url := file(t, []byte("s3cret")), newProxy(t, "").url
	for settings, want := range map[string]string{
		`url = " "`:                                     "url is not set",
		`url = "http://s3cret@127.0.0.1:1"`:             "expected nats://",
		`url = "nats://u:s3cret%@127.0.0.1:1"`:          "percent-encoded",
		`url = "nats://s3cret/x@127.0.0.1:1"`:           "percent-encoded",
		`url = "nats://s3cret#x@127.0.0.1:1"`:           "percent-encoded",
		`url = "nats://s3cret,x@127.0.0.1:1"`:           "percent-encoded",
		`url = "ws://127.0.0.1:1,127.0.0.1:1"`:          "cannot be mixed",
		`password = s3cret`:                             "needs a user",
		`instance = ` + strings.Repeat("x", 300):        "longer than",
		`credentials-file = s3cret`:                     "credentials-file cannot be read",
		`nkey-file = s3cret`:                            "nkey-file",
		`nkey-file = a, credentials-file = b`:           "not both",
		`tls.cert-file = s3cret`:                        "together",
		`tls { cert-file = s3cret, key-file = s3cret }`: "cannot be read",
		fmt.Sprintf(`tls.ca-file = %q`, junk):           "tls.ca-file",
		fmt.Sprintf(`nkey-file = %q`, junk):             "nkey-file",
	} {
		_, err := newInstance(url, "a", block("%s", settings))
		if wantError(t, err, want); strings.Contains(err.Error(), "s3cret") {
			t.Errorf("a secret is in %q", err)
		}
	}
}

func TestDefaultsAndWithURL(t *testing.T) {
	t.Parallel()
	p := must(panel.New(must(conf.Parse(block("url = %q", newProxy(t, "").url)))))
	defer p.Close()
	in := &instance{Fleet: must(fleet.Join(p, fleet.WithURL(" "+strings.TrimPrefix(serve(t).URL(), "nats://")+", "))), panel: p}
	defer in.Close()
	met(t, 1, in)
	if s := in.Status(); !strings.Contains(s.Name, "panel/fleet") || !strings.HasSuffix(s.Instance, fmt.Sprint("-", os.Getpid())) {
		t.Errorf("%+v", s)
	}
}

func TestJoinAndCloseDoNotWaitForAServerThatHangs(t *testing.T) {
	t.Parallel()
	wire := newProxy(t, serve(t).URL())
	wire.freeze(true)
	in := join(t, wire.url, "a", "")
	check(t, in.call("db", nil))
	alone(t, in)
	if got := in.roll(); got != "a" {
		t.Errorf("the view is %q", got)
	}
	in.Close()
	wantError(t, in.control("db", ops.Trip), "no other was told")
}

func TestNamesKeepFleetsApart(t *testing.T) {
	t.Parallel()
	url := serve(t).URL()
	names := []string{"shop", "Shop", "shop.eu", "shop-eu", "shop eu", "*", ">", "магазин", strings.Repeat("x", 5000)}
	var all []*instance
	for _, name := range names {
		all = append(all, join(t, url, "a", block("name = %q", name)))
	}
	met(t, 1, all...)
	for i, in := range all {
		order(t, in, fmt.Sprint(i), ops.ForceOpen)
	}
	for i, in := range all {
		// The newcomer reads the store, and its order arrives after all of those above.
		late := join(t, url, "b", block("name = %q", names[i]))
		met(t, 2, in, late)
		order(t, late, fmt.Sprint(i), ops.Reset)
		if a, b := len(in.panel.Statuses()), len(late.panel.Statuses()); a != 1 || b != 1 {
			t.Errorf("the instances of fleet %.20q have %d and %d breakers", names[i], a, b)
		}
	}
}

func TestReloadMovesTheInstance(t *testing.T) {
	t.Parallel()
	url, other := serve(t).URL(), serve(t).URL()
	all := gather(t, url, 2, "")
	a, b := all[0], all[1]
	order(t, a, "db", ops.ForceOpen)

	b.reload(t, block("tls.ca-file = missing"))
	eventually(t, "it keeps the old settings", func() bool {
		s := b.Status()
		return s.Instances == 2 && strings.Contains(s.Problem, "cannot be used")
	})

	b.reload(t, block("url = %q", other)) // The same fleet, so its forces move too.
	become(t, "db", panel.Open, join(t, other, "c", ""))
	met(t, 1, a)

	b.reload(t, block("name = other")) // Another fleet, so they end.
	become(t, "db", panel.Closed, b)
	met(t, 1, a, b)

	b.reload(t, block(`name = other, url = ""`))
	alone(t, b)
	b.reload(t, "")
	become(t, "db", panel.Open, b)
}

// The subjects are those that docs/fleet.md lists.
func TestLeastPermissions(t *testing.T) {
	t.Parallel()
	subscribe := []string{"breakerpanel.shop.*", "_INBOX.>"}
	publish := append([]string{
		"$KV.breakerpanel-shop.>", "$JS.API.INFO", "$JS.API.*.*.KV_breakerpanel-shop", "$JS.API.*.*.KV_breakerpanel-shop.>", "$JS.FC.>",
	}, subscribe...)
	url := serve(t, func(o *server.Options) {
		o.Users = []*server.User{{Username: "u", Password: "p", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Allow: publish}, Subscribe: &server.SubjectPermission{Allow: subscribe},
		}}}
	}).URL()
	user := block("user = u, password = p")
	all := gather(t, url, 2, user)
	order(t, all[0], "db", ops.ForceOpen)
	all = append(all, join(t, url, "c", user))
	become(t, "db", panel.Open, all...)
	fullView(t, all[0], 3)
	met(t, 3, all...)

	stranger := join(t, url, "d", user+"\n"+block("name = other"))
	eventually(t, "it names the problem", func() bool { return strings.Contains(stranger.Status().Problem, "denies") })
}
