package hocon

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// inclusion is a parsed include statement.
type inclusion struct {
	at place
	// form is "file", "url", "classpath", or empty for a bare name.
	form     string
	name     string
	required bool
}

// acceptInclude reads the word include, unless it is only the start of a longer one.
func (p *parser) acceptInclude() bool {
	ahead := p.scanner
	if !p.sees("include") || ahead.unquoted() != "include" {
		return false
	}
	p.scanner = ahead
	return true
}

func (p *parser) include(into *objectNode) {
	inc := p.inclusion()
	p.reader.spend(inc.at, valueCost+stepCost*(len(p.scope)+len(p.keys)))
	where := position{slices.Concat(p.scope, p.keys), p.depth, p.inList}
	p.reader.include(inc, where, into)
	p.at.file = p.reader.nextPart(p.at.file.name, p.scope)
}

func (p *parser) inclusion() inclusion {
	inc := inclusion{at: p.at}
	parentheses := 0
	opens := func(word string) bool {
		p.skipBlank()
		if !p.accept(word + "(") {
			return false
		}
		parentheses++
		return true
	}
	inc.required = opens("required")
	for _, form := range []string{"file", "url", "classpath"} {
		if opens(form) {
			inc.form = form
			break
		}
	}
	if p.skipBlank(); !p.sees(`"`) {
		inc.at.fail(`include needs a name in double quotes, as in include "other.conf" or include required(file("other.conf")); to use the word as a key, quote it`)
	}
	inc.name = p.quoted()
	for range parentheses {
		if p.skipBlank(); !p.accept(")") {
			p.unexpected(") after the name to include")
		}
	}
	return inc
}

// include adds the fields of the files that inc names to into.
func (r *reader) include(inc inclusion, where position, into *objectNode) {
	if r.includes++; r.includes > maxIncludes {
		inc.at.failLimit("more than %d includes", maxIncludes)
	}
	paths := r.locate(inc)
	found := false
	for _, path := range paths {
		c := r.open(inc.at, path)
		if c.missing != nil {
			continue
		}
		found = true
		if slices.ContainsFunc(r.stack, func(outer *content) bool { return outer == c || os.SameFile(outer.info, c.info) }) {
			inc.at.fail("cycle of includes: %s is already being read", quote(path))
		}
		if len(r.stack) > maxIncludeDepth {
			inc.at.failLimit("more than %d levels of includes", maxIncludeDepth)
		}
		r.parse(inc.at, c, where, into)
	}
	if inc.required && !found {
		for i, path := range paths {
			paths[i] = quote(path)
		}
		inc.at.fail("the required include was not found; looked for %s", strings.Join(paths, ", "))
	}
}

// locate returns the paths that inc stands for, weakest first.
func (r *reader) locate(inc inclusion) []string {
	path := inc.name
	address, err := url.Parse(inc.name)
	isURL := err == nil && slices.Contains([]string{"file", "http", "https", "ftp", "jar"}, address.Scheme)
	switch {
	case inc.form == "url" || inc.form == "" && isURL:
		if !isURL || address.Scheme != "file" || address.Host != "" && address.Host != "localhost" {
			inc.failRemote()
		}
		return []string{inc.local(fileURLPath(address))}
	case inc.form == "classpath":
		// Go has no classpath. The folder of the outermost file is what src/main/resources became.
		path = r.beside(r.stack[0].name, strings.TrimPrefix(path, "/"))
	case inc.form == "" && !filepath.IsAbs(path):
		path = r.beside(inc.at.file.name, path)
	default:
		inc.local(path)
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".conf", ".json", ".properties":
		return []string{path}
	}
	return []string{path + ".properties", path + ".json", path + ".conf"}
}

func (inc inclusion) failRemote() {
	inc.at.fail("only local files can be included, not a URL or a network share; save a copy and include that")
}

// local returns path, unless it names a Windows network share.
func (inc inclusion) local(path string) string {
	if len(filepath.VolumeName(path)) > len("C:") {
		inc.failRemote()
	}
	return path
}

func fileURLPath(address *url.URL) string {
	path := address.Opaque + address.Path
	if drive := strings.TrimPrefix(path, "/"); filepath.VolumeName(drive) != "" {
		return drive
	}
	return path
}

// beside returns the path of name in the folder of file.
func (r *reader) beside(file, name string) string {
	dir := filepath.Dir(file)
	// Join cancels .. against the folder's name, which is wrong if that is a link.
	if r.fsys == nil && strings.Contains(name, "..") {
		if target, err := filepath.EvalSymlinks(dir); err == nil {
			dir = target
		}
	}
	return filepath.Join(dir, name)
}
