package panel

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/registry"
)

// sources are what a panel's settings are made from.
type sources struct {
	mu    sync.Mutex // protects the rest, and is held until a change is in force
	files *conf.Config
	code  []conf.Defaults
	// warned has the warnings about the settings in force, which have been logged.
	warned map[string]bool
	// refused is nil unless the latest Reload failed.
	refused *conf.Refusal
}

// Config returns the configuration in force, with the settings from code.
func (p *Panel) Config() *conf.Config { return p.registry.Config(nil) }

// Reload puts a new configuration in force before it returns. States, totals,
// forces and settings from code stay; calls under way end under the settings that
// they began with. After an error nothing has changed. New warnings are logged.
func (p *Panel) Reload(cfg *conf.Config) error {
	if cfg == nil {
		return errors.New("panel: Reload needs a configuration")
	}
	p.sources.mu.Lock()
	defer p.sources.mu.Unlock()
	err := p.apply(cfg, p.sources.code)
	if p.sources.refused = nil; err != nil {
		p.sources.refused = &conf.Refusal{Time: time.Now(), Err: err}
	}
	return err
}

// RefusedReload says why the latest settings are not in force, or returns nil. It
// knows of errors from [Panel.Reload], and of files that [conf.Watch] could not load.
func (p *Panel) RefusedReload() *conf.Refusal {
	p.sources.mu.Lock()
	defer p.sources.mu.Unlock()
	return cmp.Or(p.sources.files.Refused(), p.sources.refused)
}

// Configure is [WithDefaults] for a panel that exists already, such as the one
// that a library gets from its host. It acts as [Panel.Reload] does, on breakers
// in use too. A second call for an id adds to the first.
//
// The panel keeps set, and runs it again at each later Configure and Reload. So it
// should only assign values that do not change, and Configure is for setting up.
func (p *Panel) Configure(id string, set func(*conf.Settings)) error {
	p.sources.mu.Lock()
	defer p.sources.mu.Unlock()
	return p.apply(p.sources.files, append(slices.Clip(p.sources.code), conf.Defaults{ID: id, Set: set}))
}

// apply needs p.sources.mu.
func (p *Panel) apply(files *conf.Config, code []conf.Defaults) error {
	rules, err := p.rules(files, code)
	if err != nil {
		return err
	}
	p.sources.files, p.sources.code = files, code
	p.logWarnings(rules.Config)
	return p.registry.Reload(rules)
}

// logWarnings logs each warning once, however many reloads it lasts.
func (p *Panel) logWarnings(cfg *conf.Config) {
	warned := map[string]bool{}
	for _, warning := range cfg.Warnings() {
		text := warning.Error()
		if warned[text] = true; !p.sources.warned[text] {
			p.options.logger.Warn("check the circuit breaker settings", "warning", text)
		}
	}
	p.sources.warned = warned
}

func (p *Panel) rules(files *conf.Config, code []conf.Defaults) (registry.Rules, error) {
	cfg, err := files.WithDefaults(code...)
	if err != nil {
		return registry.Rules{}, err
	}
	return registry.Rules{Config: cfg, SetErrorTests: p.errorTests()}, p.names.check(cfg)
}
