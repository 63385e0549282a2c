package conf

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"
)

const hidden = "[hidden]"

// panelSettings are the keys under breaker-panel, apart from the pools.
type panelSettings struct {
	MaxBreakers int   `koanf:"max-breakers"`
	Fleet       Fleet `koanf:"fleet"`
}

// Fleet is breaker-panel.fleet: how to reach the other instances through NATS.
// It prints, logs and marshals to JSON without its secrets.
type Fleet struct {
	// URL lists the servers, separated by commas. It is empty without a fleet.
	URL string `koanf:"url"`
	// Name is the fleet's, and Instance this member's.
	Name     string `koanf:"name"`
	Instance string `koanf:"instance"`

	User            string `koanf:"user"`
	Password        string `koanf:"password"`
	Token           string `koanf:"token"`
	CredentialsFile string `koanf:"credentials-file"`
	NKeyFile        string `koanf:"nkey-file"`

	TLS FleetTLS `koanf:"tls"`
}

// FleetTLS names PEM files: the authority to trust, and the client's own
// certificate and key.
type FleetTLS struct {
	CAFile   string `koanf:"ca-file"`
	CertFile string `koanf:"cert-file"`
	KeyFile  string `koanf:"key-file"`
}

// MaxBreakers returns breaker-panel.max-breakers, or math.MaxInt if it is off.
func (c *Config) MaxBreakers() int {
	if c.panel.MaxBreakers == 0 {
		return math.MaxInt
	}
	return c.panel.MaxBreakers
}

// Fleet returns breaker-panel.fleet.
func (c *Config) Fleet() Fleet { return c.panel.Fleet }

// shownFleet has none of Fleet's methods, so that they can print it.
type shownFleet Fleet

func (f Fleet) shown() shownFleet {
	for _, secret := range []*string{&f.Password, &f.Token} {
		if *secret != "" {
			*secret = hidden
		}
	}
	// A URL may begin with a password or a token, which may itself hold any
	// character, so all that comes before the last @ goes.
	if at := strings.LastIndexByte(f.URL, '@'); at >= 0 {
		f.URL = hidden + f.URL[at:]
	}
	return shownFleet(f)
}

// String returns the fields, with secrets hidden.
func (f Fleet) String() string { return fmt.Sprintf("%+v", f.shown()) }

// Format prints String, whatever the verb.
func (f Fleet) Format(state fmt.State, _ rune) { fmt.Fprint(state, f.String()) }

// LogValue logs String.
func (f Fleet) LogValue() slog.Value { return slog.StringValue(f.String()) }

// MarshalJSON writes the fields, with secrets hidden.
func (f Fleet) MarshalJSON() ([]byte, error) { return json.Marshal(f.shown()) }

// decodePanel merges the blocks, later ones winning.
func decodePanel(blocks ...block) (*panelSettings, error) {
	k := koanf.New(".")
	for _, b := range blocks {
		values := map[string]any{}
		for name, e := range b {
			values[name] = e.value
		}
		if err := k.Load(confmap.Provider(values, "."), nil); err != nil {
			return nil, err
		}
	}
	var s panelSettings
	return &s, k.Unmarshal("", &s)
}
