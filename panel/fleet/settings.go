package fleet

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/breakerpanel/breakerpanel/conf"
)

// settings are breaker-panel.fleet, checked and with its defaults filled in.
type settings struct {
	name, instance string
	// seat stands for the instance's name, less the process id that a default one has.
	seat string
	// token stands for the name in subjects and in the bucket's name.
	token   string
	options nats.Options
}

// readSettings never quotes a value in an error: any of them may be a secret
// under the wrong key.
func readSettings(c conf.Fleet) (*settings, error) {
	host, _ := os.Hostname()
	host = fmt.Sprintf("%.200s", cmp.Or(host, "process"))
	seat := sha256.Sum256([]byte(cmp.Or(strings.TrimSpace(c.Instance), host)))
	s := &settings{
		seat:     fmt.Sprintf("%x", seat[:6]),
		name:     cmp.Or(strings.TrimSpace(c.Name), programName()),
		instance: cmp.Or(strings.TrimSpace(c.Instance), fmt.Sprint(host, "-", os.Getpid())),
		options:  nats.GetDefaultOptions(),
	}
	s.token = tokenOf(s.name)
	s.options.User, s.options.Password, s.options.Token = c.User, c.Password, c.Token
	var err error
	if s.options.Servers, err = servers(c.URL); err != nil {
		return nil, fmt.Errorf("breaker-panel.fleet.url: %w", err)
	}
	switch {
	case len(s.instance) > maxName:
		return nil, fmt.Errorf("breaker-panel.fleet.instance is longer than %d bytes", maxName)
	case c.Password != "" && c.User == "":
		return nil, errors.New("breaker-panel.fleet.password needs a user")
	case c.CredentialsFile != "" && c.NKeyFile != "":
		return nil, errors.New("breaker-panel.fleet takes credentials-file or nkey-file, not both")
	case (c.TLS.CertFile == "") != (c.TLS.KeyFile == ""):
		return nil, errors.New("breaker-panel.fleet.tls takes cert-file and key-file together")
	}
	return s, errors.Join(
		s.useFile("credentials-file", c.CredentialsFile, nats.UserCredentials(c.CredentialsFile)),
		s.useFile("nkey-file", c.NKeyFile, nkeyFrom(c.NKeyFile)),
		s.useFile("tls.ca-file", c.TLS.CAFile, nats.RootCAs(c.TLS.CAFile)),
		s.useFile("tls.cert-file or key-file", c.TLS.CertFile, nats.ClientCert(c.TLS.CertFile, c.TLS.KeyFile)),
	)
}

func (s *settings) useFile(key, path string, use nats.Option) error {
	if path == "" {
		return nil
	}
	err := use(&s.options)
	if err == nil {
		return nil
	}
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("breaker-panel.fleet.%s cannot be read: %w", key, unread.Err)
	}
	return fmt.Errorf("breaker-panel.fleet.%s is not a readable file of that kind", key)
}

func nkeyFrom(path string) nats.Option {
	return func(o *nats.Options) error {
		use, err := nats.NkeyOptionFromSeed(path)
		if err != nil {
			return err
		}
		return use(o)
	}
}

// servers splits a list of URLs. It is strict because a password with a bare
// comma or slash would be taken for a host, and so reach DNS and the log.
func servers(list string) ([]string, error) {
	var (
		all        []string
		webSockets int
	)
	for server := range strings.SplitSeq(list, ",") {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		if !strings.Contains(server, "://") && (len(all) == 0 || !strings.Contains(server, "@")) {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") ||
			!slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return nil, errors.New("expected nats://host:port, or tls, ws or wss, with any punctuation in a password percent-encoded")
		}
		if strings.HasPrefix(u.Scheme, "ws") {
			webSockets++
		}
		all = append(all, u.String())
	}
	if webSockets != 0 && webSockets != len(all) {
		return nil, errors.New("WebSocket servers cannot be mixed with others")
	}
	return all, nil
}

// programName keeps services apart that set no name. The main package's path
// does that better than the file's name, which in a container is often "app".
func programName() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "" && info.Path != "command-line-arguments" {
		return info.Path
	}
	return filepath.Base(os.Args[0])
}

var notPlain = regexp.MustCompile(`[^a-z0-9-]+`)

// tokenOf gives each name its own token, even on a server whose file system
// ignores case. Plain names have no underscore, so they cannot meet the others.
func tokenOf(name string) string {
	const longest = 48
	if len(name) <= longest && !notPlain.MatchString(name) {
		return name
	}
	slug, sum := notPlain.ReplaceAllString(strings.ToLower(name), "-"), sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", slug[max(len(slug)-longest, 0):], sum[:8])
}
