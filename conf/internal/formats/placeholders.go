package formats

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// maxExpansion bounds the text that all the placeholders of a load may go through.
const maxExpansion = 32 << 20

// Placeholders replaces ${name} and ${name:default}. It does so only on request,
// since keys that are not ours may name things that only their own program has.
type Placeholders struct {
	tree    *hocon.Value
	written []keyAndText
	// relaxed finds a property however its key is spelt.
	relaxed map[string]string
	// texts are the values with placeholders, which HOCON may have copied elsewhere.
	texts map[string]bool
	// room is how many bytes of maxExpansion are left.
	room int
	// refer is called with each name that is looked up.
	refer func(name string)
	// shell is the argument of the current call of Expand.
	shell bool
}

// Placeholders looks names up in the environment, and then in tree, which is all
// the files of the load merged.
func (f *Files) Placeholders(tree *hocon.Value, refer func(name string)) *Placeholders {
	p := &Placeholders{tree: tree, written: f.texts, room: maxExpansion, refer: refer}
	f.texts = nil
	return p
}

// index builds relaxed and texts. It waits for the first placeholder, since many files have none.
func (p *Placeholders) index() {
	if p.relaxed != nil {
		return
	}
	p.relaxed, p.texts = make(map[string]string, len(p.written)), map[string]bool{}
	for _, w := range p.written {
		p.relaxed[Relax(w.key)] = w.text
		if strings.Contains(w.text, "${") {
			p.texts[w.text] = true
		}
	}
}

var underscores = strings.NewReplacer(".", "_", "-", "_")

// Relax drops the differences between camelCase, kebab-case and snake_case.
func Relax(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// Expand returns v with its placeholders replaced. With shell, ${name:-default} and
// ${name:?message} mean what they do in a shell; Spring takes the - or ? for part of the default.
// A nil *Placeholders replaces nothing.
func (p *Placeholders) Expand(v *hocon.Value, shell bool) (*hocon.Value, error) {
	if p == nil {
		return v, nil
	}
	if v.Kind() == hocon.List {
		items := slices.Clone(v.Items())
		for i, item := range items {
			var err error
			if items[i], err = p.Expand(item, shell); err != nil {
				return nil, err
			}
		}
		return hocon.NewList(v.Origin(), items...), nil
	}
	if !strings.Contains(v.Text(), "${") {
		return v, nil
	}
	// HOCON has substitutions of its own, so its quoted text is literal, except for ${name:-default}.
	file := v.Origin().File
	isHOCON := IsHOCON(file) && file != MapName
	if p.index(); isHOCON && !p.texts[v.Text()] && (!shell || !strings.Contains(v.Text(), ":-")) {
		return v, nil
	}
	p.shell = shell
	text, err := p.expand(v.Text(), nil, 0)
	return hocon.NewString(v.Origin(), text), err
}

// expand replaces the placeholders in text. within has the names being expanded, to detect a cycle.
func (p *Placeholders) expand(text string, within []string, depth int) (string, error) {
	const callCost = 64
	if p.room -= callCost + len(text); p.room < 0 || depth > hocon.MaxDepth {
		return "", fmt.Errorf("%w: placeholders expand to more than %d MiB or %d levels", hocon.ErrLimit, maxExpansion>>20, hocon.MaxDepth)
	}
	var out strings.Builder
	for {
		before, name, fallback, after, found := cutPlaceholder(text)
		if !found {
			return out.String() + text, nil
		}
		name, err := p.expand(name, within, depth+1)
		if err != nil {
			return "", err
		}
		value, err := p.valueOf(name, fallback, within, depth+1)
		if err != nil {
			return "", err
		}
		p.room -= len(value)
		out.WriteString(before)
		out.WriteString(value)
		text = after
	}
}

func (p *Placeholders) valueOf(name string, fallback *string, within []string, depth int) (string, error) {
	value, found, err := p.lookUp(name, within, depth)
	if p.shell && fallback != nil && strings.IndexAny(*fallback, "-?") == 0 {
		rest, isDefault := strings.CutPrefix(*fallback, "-")
		if found, fallback = value != "", &rest; !isDefault {
			fallback = nil
		}
	}
	switch {
	case found || err != nil:
		return value, err
	case fallback != nil:
		return p.expand(*fallback, within, depth)
	}
	return "", fmt.Errorf("the placeholder %.200q is not set, in the files or the environment", name)
}

func (p *Placeholders) lookUp(name string, within []string, depth int) (value string, found bool, err error) {
	p.refer(name)
	for _, variable := range []string{name, strings.ToUpper(underscores.Replace(name)), strings.ToUpper(underscores.Replace(Relax(name)))} {
		if value, ok := os.LookupEnv(variable); ok {
			p.room -= len(value)
			return value, true, nil
		}
	}
	if i := slices.Index(within, name); i >= 0 {
		return "", false, fmt.Errorf("placeholders form a cycle: %.500s", strings.Join(append(within[i:], name), " -> "))
	}
	text, found := p.relaxed[Relax(name)]
	if v := p.tree.Get(strings.SplitN(name, ".", hocon.MaxDepth+2)...); v.Kind() == hocon.String || v.Kind() == hocon.Number || v.Kind() == hocon.Bool {
		text, found = v.Text(), true
	}
	if found {
		value, err = p.expand(text, append(within, name), depth)
	}
	return value, found, err
}

// cutPlaceholder splits text around its first placeholder, whose name and default
// may hold others.
func cutPlaceholder(text string) (before, name string, fallback *string, after string, found bool) {
	before, rest, found := strings.Cut(text, "${")
	colon, open := -1, 1
	for i := 0; found && i < len(rest); i++ {
		switch {
		case rest[i] == '{':
			open++
		case rest[i] == ':' && open == 1 && colon < 0:
			colon = i
		case rest[i] == '}' && open > 1:
			open--
		case rest[i] == '}' && colon < 0:
			return before, rest[:i], nil, rest[i+1:], true
		case rest[i] == '}':
			return before, rest[:colon], new(rest[colon+1 : i]), rest[i+1:], true
		}
	}
	return "", "", nil, "", false
}
