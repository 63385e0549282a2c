package hocon

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

const propertySpace = " \t\f"

// properties reads a Java properties file as the HOCON specification maps it: dots nest, every value is a string,
// and a key that has both a value and keys beneath it keeps only those.
func (p *parser) properties(into *objectNode) {
	var fields []Field
	for p.rest != "" {
		at := p.at
		line := p.logicalLine()
		if line == "" {
			continue
		}
		key, text := splitProperty(line)
		key = unescapeProperty(at, key)
		dots := strings.Count(key, ".")
		at.checkDepth(p.depth + dots)
		p.reader.count(at, 2*(dots+1))
		fields = append(fields, Field{strings.Split(key, "."), &Value{at: at, kind: String, text: unescapeProperty(at, text)}})
	}
	// With the longer paths last, objects win.
	slices.SortStableFunc(fields, func(a, b Field) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	for _, f := range fields {
		into.fields = append(into.fields, nest(f.Value.at, f.Path, f.Value))
	}
}

// logicalLine reads a line and those that backslashes join to it. A comment gives the empty string.
func (p *parser) logicalLine() string {
	var joined strings.Builder
	for {
		end := strings.IndexAny(p.rest, "\r\n")
		if end < 0 {
			end = len(p.rest)
		}
		line := strings.TrimLeft(p.take(end), propertySpace)
		if joined.Len() == 0 && (strings.HasPrefix(line, "#") || strings.HasPrefix(line, "!")) {
			line = ""
		}
		p.checked(line)
		p.accept("\r")
		p.accept("\n")
		p.at.line++
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 0 {
			return joined.String() + line
		}
		joined.WriteString(line[:len(line)-1])
	}
}

func splitProperty(line string) (key, text string) {
	end := 0
	for ; end < len(line) && !strings.ContainsAny(line[end:end+1], "=:"+propertySpace); end++ {
		if line[end] == '\\' {
			end++
		}
	}
	text = strings.TrimLeft(line[end:], propertySpace)
	if strings.HasPrefix(text, "=") || strings.HasPrefix(text, ":") {
		text = strings.TrimLeft(text[1:], propertySpace)
	}
	return line[:end], text
}

func unescapeProperty(at place, text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	// An escape is one UTF-16 unit, and two of them may make one character.
	var units []uint16
	for runes := []rune(text); len(runes) > 0; runes = runes[1:] {
		r := runes[0]
		if r == '\\' {
			runes = runes[1:]
			r = runes[0]
			if i := strings.IndexRune("tnrf", r); i >= 0 {
				r = rune("\t\n\r\f"[i])
			} else if r == 'u' {
				unit, err := strconv.ParseUint(string(runes[1:min(5, len(runes))]), 16, 16)
				if err != nil || len(runes) < 5 {
					at.fail(`\u must be followed by four hexadecimal digits; to write a backslash, double it`)
				}
				units, runes = append(units, uint16(unit)), runes[4:]
				continue
			}
		}
		units = utf16.AppendRune(units, r)
	}
	return string(utf16.Decode(units))
}
