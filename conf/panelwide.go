package conf

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

const (
	panelRoot      = "breaker-panel"
	keyMaxBreakers = "max-breakers"
	hidden         = "[hidden]"
)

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

// readPanel reads one value under breaker-panel.
func (r *reader) readPanel(n node) {
	name := n.rest()
	if poolAndKey, ok := strings.CutPrefix(name, "pools."); ok {
		r.readPoolKey(n, poolAndKey)
		return
	}
	if n.isEmptyBlock() {
		return
	}
	known := slices.Sorted(maps.Keys(r.builtIn.panel))
	name = r.spelling(n, name, known)
	switch {
	case name == keyMaxBreakers:
		r.put(r.panel, name, r.parse(n, orOff(count(1)).syntax()))
	case r.builtIn.panel != nil && r.builtIn.panel[name] == nil:
		r.refuse(n, "unknown key"+didYouMean(name, append(known, "pools.<name>."+keyMaxConcurrentCalls)))
	default:
		n.secret = true
		r.put(r.panel, name, r.parse(n, syntax{"a string", func(v *hocon.Value) (any, bool) {
			if name == "fleet.url" && v.Kind() == hocon.List {
				servers, err := v.Strings()
				return strings.Join(servers, ","), err == nil
			}
			return v.Text(), isScalar(v)
		}}))
	}
}

func (r *reader) readPoolKey(n node, poolAndKey string) {
	if n.isEmptyBlock() {
		r.blockOf(n, r.pools, poolAndKey)
		return
	}
	pool, name, ok := cutLast(poolAndKey)
	name = r.spelling(n, name, poolKeys[:])
	switch {
	case !ok:
		r.refuse(n, "expected a pool such as pools.database { max-concurrent-calls = 20 }")
	case !slices.Contains(poolKeys[:], name):
		r.refuse(n, "unknown key of a pool"+didYouMean(name, poolKeys[:]))
	default:
		r.put(r.blockOf(n, r.pools, pool), name, r.parse(n, keyNamed(name).syntax))
	}
}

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
