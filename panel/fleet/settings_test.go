package fleet_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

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

// selfSigned returns the files of a certificate that is its own authority.
func selfSigned(t *testing.T) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	cert := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return file(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		file(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
}

// operated returns a server's trust in one account, and that account's credentials.
func operated(t *testing.T) (trust func(*server.Options), credentialsFile string) {
	operator, account, system, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	resolver := &server.MemAccResolver{}
	for _, key := range []nkeys.KeyPair{account, system} {
		claims := jwt.NewAccountClaims(must(key.PublicKey()))
		if key == account {
			claims.Limits.DiskStorage = -1
		}
		check(t, resolver.Store(claims.Subject, must(claims.Encode(operator))))
	}
	token := must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account))
	return func(o *server.Options) {
		o.TrustedKeys, o.AccountResolver, o.SystemAccount = []string{must(operator.PublicKey())}, resolver, must(system.PublicKey())
	}, file(t, must(jwt.FormatUserConfig(token, must(user.Seed()))))
}

// Each case starts with wrong settings, and a reload puts them right.
func TestSigningIn(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	otherCert, _ := selfSigned(t)
	user, otherUser := must(nkeys.CreateUser()), must(nkeys.CreateUser())
	trust, credentials := operated(t)
	_, otherCredentials := operated(t)
	password := func(o *server.Options) { o.Username, o.Password = "u", "s3cret" }
	for name, c := range map[string]struct {
		server                func(*server.Options)
		wrong, right, problem string
	}{
		"token":    {func(o *server.Options) { o.Authorization = "s3cret" }, "token = s3cret2", "token = s3cret", "credentials"},
		"password": {password, "user = u, password = s3cret2", "user = u, password = s3cret", "credentials"},
		"url":      {password, `url = "nats://u:s3cret2@ADDRESS"`, `url = "nats://u:s3cret@ADDRESS"`, "credentials"},
		"nkey": {
			func(o *server.Options) { o.Nkeys = []*server.NkeyUser{{Nkey: must(user.PublicKey())}} },
			fmt.Sprintf("nkey-file = %q", file(t, must(otherUser.Seed()))), fmt.Sprintf("nkey-file = %q", file(t, must(user.Seed()))), "credentials",
		},
		"jwt": {trust, fmt.Sprintf("credentials-file = %q", otherCredentials), fmt.Sprintf("credentials-file = %q", credentials), "credentials"},
		"tls": {
			func(o *server.Options) {
				o.TLSConfig = must(server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: key, CaFile: cert}))
				o.TLSConfig.ClientAuth = tls.RequireAndVerifyClientCert
			},
			fmt.Sprintf("tls.ca-file = %q", otherCert), fmt.Sprintf("tls { ca-file = %q, cert-file = %[1]q, key-file = %q }", cert, key), "TLS",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := serve(t, c.server).URL()
			fill := strings.NewReplacer("ADDRESS", url[strings.Index(url, "//")+2:]).Replace
			in := join(t, url, "a", block("%s", fill(c.wrong)))
			eventually(t, "it names the problem", func() bool { return strings.Contains(in.Status().Problem, c.problem) })
			shown := fmt.Sprint(in.Status(), in.control("db", ops.Trip))
			in.reload(t, block("%s", fill(c.right)))
			met(t, 1, in)
			if strings.Contains(shown+in.log.String(), "s3cret") || strings.Contains(shown, "127.0.0.1") {
				t.Errorf("too much is in %s\n%s", shown, &in.log)
			}
		})
	}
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
