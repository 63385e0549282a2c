package conf

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/formats"
)

// Load reads and checks files, of which later ones win, and variables such as
// BREAKERPANEL_USERS_MAX_FAILURES, which win over them all. With no files it gives
// the defaults. A name that ends in .yml, .yaml, .toml, .json or .properties is read
// in that format, and any other as HOCON.
//
// The error has a line for each fault, which begins with the file and the line.
func Load(files ...string) (*Config, error) {
	c, _, err := load(nil, files)
	if err == nil {
		c.origin = watchKey(files)
	}
	return c, err
}

// LoadFS is [Load] for files in fsys, such as an embed.FS. Their includes are found there too.
func LoadFS(fsys fs.FS, files ...string) (*Config, error) {
	if fsys == nil {
		return nil, errors.New("conf: LoadFS needs a file system")
	}
	c, _, err := load(fsys, files)
	return c, err
}

// FromMap is [Load] for all that a program has loaded by itself, such as koanf's Raw()
// or viper's AllSettings(). Keys may be nested, dotted or both, and must include their root.
// If no key has an upper-case letter, as with viper, the names in the map match in any case.
func FromMap(values map[string]any) (*Config, error) {
	l := loader{files: formats.Files{Shallow: true}, names: []string{formats.MapName}, sourceNames: []string{formats.MapName}}
	source, err := l.files.ReadMap(values)
	if err != nil {
		return nil, err
	}
	return l.build(source)
}

// Parse is [Load] for HOCON in a string. Its includes are relative to the working
// directory.
func Parse(text string) (*Config, error) { return parse("config", text) }

// Resolve merges files as [Load] does and returns the whole tree, the
// application's own keys included, without checking any setting. A HOCON
// substitution that cannot be resolved is an error wherever it is; placeholders
// in other formats are left as they were written.
func Resolve(files ...string) (*hocon.Value, error) {
	var l loader
	sources, err := l.open(files)
	if err != nil {
		return nil, err
	}
	_, fallback, err := readReference()
	if err != nil {
		return nil, err
	}
	tree, _, err := hocon.Loader{Fallback: fallback}.Load(sources...)
	return tree, l.addFormatHint(err)
}

func parse(name, text string) (*Config, error) {
	l := loader{sourceNames: []string{name}}
	if strings.TrimSpace(text) != "" {
		l.names = l.sourceNames
	}
	return l.build(hocon.Text(name, []byte(text)))
}

// load also returns, even with an error, the files that the result depends on.
func load(fsys fs.FS, files []string) (c *Config, consulted []string, err error) {
	l := loader{files: formats.Files{FS: fsys, Shallow: !slices.ContainsFunc(files, func(file string) bool { return !formats.Reads(file) })}}
	sources, err := l.open(files)
	if err == nil {
		c, err = l.build(sources...)
	}
	return c, append(l.consulted, files...), l.addFormatHint(err)
}

// A loader takes one load from its files to a Config.
type loader struct {
	*reader
	files formats.Files
	// names are the files that were asked for. sourceNames has the file of each source; one YAML file can give several.
	names, sourceNames []string
	// consulted has the files that HOCON read or looked for.
	consulted []string
	// referredTo has the relaxed paths that substitutions and placeholders name.
	referredTo map[string]bool
	// strayPrefixes has the unread prefixes that already have a warning.
	strayPrefixes map[string]bool
}

func (l *loader) open(files []string) (sources []hocon.Source, err error) {
	l.names = files
	for _, file := range files {
		documents, unreadable := []hocon.Source{hocon.File(file)}, error(nil)
		if formats.Reads(file) {
			documents, unreadable = l.files.Read(file)
		}
		sources, err = append(sources, documents...), errors.Join(err, unreadable)
		l.sourceNames = append(l.sourceNames, slices.Repeat([]string{file}, len(documents))...)
	}
	return sources, err
}

// addFormatHint tells the user that a file with a syntax error was read as HOCON, in case it is in another format.
func (l *loader) addFormatHint(err error) error {
	fault, ok := errors.AsType[*hocon.Error](err)
	if !ok || fault.Origin.Line == 0 || errors.Is(err, hocon.ErrLimit) {
		return err
	}
	if file := fault.Origin.File; !slices.Contains(l.names, file) || !formats.IsHOCON(file) {
		return err
	}
	return fmt.Errorf("%w (the file is read as HOCON, since its name does not end in .yml, .yaml, .toml, .json or .properties)", err)
}

func (l *loader) build(sources ...hocon.Source) (*Config, error) {
	defaults, fallback, err := readReference()
	if err != nil {
		return nil, err
	}
	l.reader, l.referredTo, l.strayPrefixes = newReader(defaults), map[string]bool{}, map[string]bool{}
	l.ignoreCase = l.files.LostCase
	refer := func(path string) { l.referredTo[formats.Relax(path)] = true }
	l.reportLeftOut()
	tree, consulted, err := hocon.Loader{FS: l.files.FS, Fallback: fallback, Lenient: true, OnSubstitution: refer}.Load(sources...)
	if l.consulted = consulted; err != nil {
		return nil, err
	}

	l.placeholders = l.files.Placeholders(tree, refer)
	l.readTree(tree)
	for n := range roots(tree) {
		if n.section == nil {
			l.warnIfUnread(n)
		}
	}
	l.warnOfImports(tree)
	l.placeholders = nil // This lets the tree be garbage collected.
	l.memory.Done()
	l.warnOfUnusedFiles()
	for _, d := range dialects {
		if d.finish != nil {
			d.finish(l.reader)
		}
	}
	l.chooseDefaultPreset()

	c := &Config{ids: l.ids, pools: l.pools, ignoreCase: l.ignoreCase, panelEntries: l.panel, builtIn: defaults, variables: variables(), warnings: l.warnings.sorted(), cache: new(sync.Map)}
	if c.applyEnvironment(&l.problems); !l.full {
		c.check(&l.problems)
	}
	if err := l.problems.err(); err != nil {
		return nil, err
	}
	if c.panel, err = decodePanel(defaults.panel, c.panelEntries); err != nil {
		return nil, err
	}
	return c, nil
}
