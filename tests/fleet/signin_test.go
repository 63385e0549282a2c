// Package fleet_test signs a fleet in to NATS in each way that it can. It is in a
// module of its own because it makes keys with libraries that the product does not import.
package fleet_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"go.uber.org/goleak"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/internal/natsembed"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func file(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

// serve starts a server that asks for credentials, and returns its URL.
func serve(t *testing.T, protect func(*server.Options)) string {
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir()}
	protect(options)
	s := must(natsembed.StartWith(options))
	t.Cleanup(s.Close)
	return s.URL()
}

// await returns once the fleet's status is as wanted.
func await(t *testing.T, f *fleet.Fleet, wanted func(ops.FleetStatus) bool) {
	t.Helper()
	for poll, failed := time.Tick(10*time.Millisecond), time.After(time.Minute); !wanted(f.Status()); {
		select {
		case <-poll:
		case <-failed:
			t.Fatalf("the status stayed %+v", f.Status())
		}
	}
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
			url := serve(t, c.server)
			fill := strings.NewReplacer("ADDRESS", url[strings.Index(url, "//")+2:]).Replace
			settings := func(more string) *conf.Config {
				return must(conf.Parse(fmt.Sprintf("breaker-panel.fleet { url = %q, name = shop, instance = a, %s }", url, fill(more))))
			}
			log := must(os.Create(file(t, nil)))
			defer log.Close()
			p := must(panel.New(settings(c.wrong), panel.WithLogger(slog.New(slog.NewTextHandler(log, nil)))))
			defer p.Close()
			f := must(fleet.Join(p))
			defer f.Close()

			await(t, f, func(s ops.FleetStatus) bool { return strings.Contains(s.Problem, c.problem) })
			shown := fmt.Sprint(f.Status(), f.Control(t.Context(), "db", ops.Trip))
			check(t, p.Reload(settings(c.right)))
			await(t, f, func(s ops.FleetStatus) bool { return s.Connected && s.Instances == 1 && s.Problem == "" })

			logged := string(must(os.ReadFile(log.Name())))
			if strings.Contains(shown+logged, "s3cret") || strings.Contains(shown, "127.0.0.1") {
				t.Errorf("too much is in %s\n%s", shown, logged)
			}
		})
	}
}
