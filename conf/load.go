package conf

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/spring"
)

// Load reads and checks files, of which later ones win. With none it gives the
// defaults. A name that ends in .json, .properties, .yml or .yaml is read in that
// format, and any other as HOCON.
//
// The error has a line for each fault, which begins with the file and the line.
func Load(files ...string) (*Config, error) {
	c, _, err := load(files)
	return c, err
}

// Parse is [Load] for HOCON in a string. Its includes are relative to the working
// directory.
func Parse(text string) (*Config, error) { return parse("config", text) }

// Resolve merges files as [Load] does and returns the whole tree, the
// application's own keys included, without checking any setting. A HOCON
// substitution that cannot be resolved is an error wherever it is; Spring's
// placeholders are left as they were written.
func Resolve(files ...string) (*hocon.Value, error) {
	sources, err := open(files, &spring.Files{})
	if err != nil {
		return nil, err
	}
	_, fallback, err := readReference()
	if err != nil {
		return nil, err
	}
	tree, _, err := hocon.Loader{Fallback: fallback}.Load(sources...)
	return tree, err
}

func parse(name, text string) (*Config, error) {
	c, _, err := build([]hocon.Source{hocon.Text(name, []byte(text))}, &spring.Files{})
	return c, err
}

// load also returns, even with an error, the files that the result depends on.
func load(files []string) (*Config, []string, error) {
	springFiles := &spring.Files{Shallow: !slices.ContainsFunc(files, func(file string) bool { return !spring.Reads(file) })}
	sources, err := open(files, springFiles)
	if err != nil {
		return nil, slices.Clone(files), err
	}
	c, consulted, err := build(sources, springFiles)
	if err == nil && len(files) > 0 && c.isEmpty() {
		c.warnings = append(c.warnings, &Problem{Source: strings.Join(files, ", "), Message: "no breaker settings were found, so the defaults apply"})
	}
	return c, append(consulted, files...), err
}

func open(files []string, springFiles *spring.Files) (sources []hocon.Source, err error) {
	for _, file := range files {
		if !spring.Reads(file) {
			sources = append(sources, hocon.File(file))
			continue
		}
		documents, unreadable := springFiles.Read(file)
		sources, err = append(sources, documents...), errors.Join(err, unreadable)
	}
	return sources, err
}

func build(sources []hocon.Source, springFiles *spring.Files) (*Config, []string, error) {
	defaults, fallback, err := readReference()
	if err != nil {
		return nil, nil, err
	}
	r := newReader(defaults)
	r.judgeSpring(springFiles)
	tree, consulted, err := hocon.Loader{Fallback: fallback, Lenient: true}.Load(sources...)
	if err != nil {
		return nil, consulted, err
	}

	r.placeholders = springFiles.Placeholders(tree)
	r.search(tree, "")
	r.chooseDefaultPreset()

	c := &Config{ids: r.ids, pools: r.pools, builtIn: defaults, warnings: r.warnings.sorted(), setsPanel: len(r.panel) > 0, answers: new(sync.Map)}
	if !r.full {
		c.check(&r.problems)
	}
	if err := r.problems.err(); err != nil {
		return nil, consulted, err
	}
	if c.panel, err = decodePanel(defaults.panel, r.panel); err != nil {
		return nil, consulted, err
	}
	return c, consulted, nil
}

func (c *Config) isEmpty() bool { return len(c.ids) == 0 && len(c.pools) == 0 && !c.setsPanel }

// judgeSpring reports what was left out of the tree, where it concerns our keys,
// and then lets it go.
func (r *reader) judgeSpring(files *spring.Files) {
	asEntry := func(p spring.Property) *entry { return &entry{origin: originOf(p.Value), written: p.Key} }
	for _, clash := range files.Clashes {
		if ours, _, _ := locate(clash[0].Key); ours != nil {
			r.disagree(asEntry(clash[0]), asEntry(clash[1]))
		}
	}
	for _, document := range files.ForProfiles {
		for _, p := range document {
			if ours, _, _ := locate(p.Key); ours != nil {
				r.warnings.at(asEntry(p), "is in a document for a Spring profile, which does not apply")
				break
			}
		}
	}
	files.Clashes, files.ForProfiles = nil, nil
}
