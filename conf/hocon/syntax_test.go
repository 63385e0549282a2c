package hocon_test

import (
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

func TestDocuments(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1e+2x":                             `{"a": "1e+2x"}`,
		"a = 1e+999":                            `{"a": "1e+999"}`,
		`a = "" ""`:                             `{"a": " "}`,
		`""."" = 1, "" """x""" = 2`:             `{"": {"": 1}, " x": 2}`,
		`"a" b = 1, c = ${ "a" b }`:             `{"a b": 1, "c": 1}`,
		"/a/b = c/ // d":                        `{"/a/b": "c/"}`,
		`include"absent"`:                       `{}`,
		"a += \n 1":                             `{"a": [1]}`,
		"# by J\xfcrgen\na = 1":                 `{"a": 1}`,
		"a = 1 # one line that ends in CR\r":    `{"a": 1}`,
		"a = true${?x}, b = true ${?x}":         `{"a": true, "b": "true "}`,
		"a = [{ x = 1, y = ${x} }], x = 2":      `{"a": [{"x": 1, "y": 2}], "x": 2}`,
		"a = [${?a}], b { c = ${?b} { d = 1 }}": `{"a": [], "b": {"c": {"d": 1}}}`,

		// Looking back.
		"a = 1, a = ${a}${a}, a = ${a}${a}":                 `{"a": "1111"}`,
		"a = [1], a += ${a}":                                `{"a": [1, [1]]}`,
		"a = 1, b = ${a}, a = ${b}x":                        `{"a": "1x", "b": 1}`,
		"b = ${a}, a = 1, a = ${b}x":                        `{"a": "1x", "b": 1}`,
		"c = ${b}, b = ${a} [2], a = [1], a = ${c} [3]":     `{"a": [1, 2, 3], "b": [1, 2], "c": [1, 2]}`,
		"a = 1, b = 2, a = ${b}, b = ${a}":                  `{"a": 1, "b": 1}`,
		"a.l += 1, a = ${a}, a.l += 2, a = ${?b}, a.l += 3": `{"a": {"l": [1, 2, 3]}}`,
		"a.l = [1], a = { l += 2 } { l += 3 }":              `{"a": {"l": [1, 2, 3]}}`,
		"a = x, a = ${a}y, a = ${a}z${a}":                   `{"a": "xyzxy"}`,
		"a += 1, a += 2, a = ${a} [${a}] ${a}":              `{"a": [1, 2, [1, 2], 1, 2]}`,

		// What a definition lays over an earlier object, by way of a substitution, sees that object as it was.
		"a.x = 1, b {}, a = ${b} { x = 2, y = ${a.x} }":        `{"a": {"x": 2, "y": 1}, "b": {}}`,
		"a.x = 1, a = ${a} { x = 2, y { z = [${a.x}] } }":      `{"a": {"x": 2, "y": {"z": [1]}}}`,
		"a { x = 1, y = ${a.x} }, a = ${a} { x = 2 }":          `{"a": {"x": 2, "y": 1}}`,
		"b { x = 2, y = ${a.x} }, a.x = 1, a = ${b}":           `{"a": {"x": 2, "y": 1}, "b": {"x": 2, "y": 1}}`,
		"a.x = 1, a = ${b}, a.x = 3, b.y = ${a.x}, c = ${a.x}": `{"a": {"x": 3, "y": 1}, "b": {"y": 1}, "c": 3}`,
		"c = ${a.x}, a.x = 1, a = ${b}, b.y = ${c}":            `{"a": {"x": 1, "y": 1}, "b": {"y": 1}, "c": 1}`,
		"a.z = 1, a = ${a} { x = 2, y = ${a.x}, o = ${?a.x} }": `{"a": {"x": 2, "y": 2, "z": 1}}`,
		"a.x = 1, a = ${a}, a { x = 2, y = ${a.x} }":           `{"a": {"x": 2, "y": 2}}`,

		// Inheritance leaves what is inherited from alone.
		"b { l += 1 }, c = ${b}, d = ${b}, c.l += 2, d.l += 3":        `{"b": {"l": [1]}, "c": {"l": [1, 2]}, "d": {"l": [1, 3]}}`,
		"b { x = 1, y = ${b.x} }, a = ${b} { x = 2 }":                 `{"b": {"x": 1, "y": 1}, "a": {"x": 2, "y": 1}}`,
		"b { x = 1 }, a = ${b} { y = ${a.x} }":                        `{"b": {"x": 1}, "a": {"x": 1, "y": 1}}`,
		"d { n = 1 }, a = ${d}, a.x = ${b.y}, b = ${d}, b.y = ${a.n}": `{"d": {"n": 1}, "a": {"n": 1, "x": 1}, "b": {"n": 1, "y": 1}}`,
		"a { 0 = x }, a += y":                                         `{"a": ["x", "y"]}`,
		"a = { 0 = x } { 0 = y } [z]":                                 `{"a": ["y", "z"]}`,
		"a = ${nope}, a = [1] [2], b.x = ${nope}, b = 1":              `{"a": [1, 2], "b": 1}`,
	} {
		t.Run(text, func(t *testing.T) { wantJSON(t, mustLoad(t, text), want) })
	}
}

func TestErrorsSayWhereAndHow(t *testing.T) {
	for text, want := range map[string]string{
		"\na = Outer$Inner":           `2: $ outside quotes must begin a substitution`,
		"a = [\n  Outer$Inner\n]":     `2: $ outside quotes`,
		"a = $HOME":                   `1: $ outside quotes`,
		"a = https://example.com":     `1: a URL must be in double quotes`,
		"a = localhost:8080":          `1: ":" cannot stand in an unquoted value; put the value in double quotes`,
		`a = C:\data`:                 `1: a backslash cannot stand outside quotes; to write a backslash`,
		`a = "C:\data"`:               `1: the quoted string has an unknown escape; to write a backslash`,
		`a = "C:\users\"`:             `1: the quoted string does not end on this line`,
		"a = me@example.com":          `1: "@" cannot stand outside quotes`,
		"a = 1+2":                     `1: "+" cannot stand outside quotes`,
		"a*b = 1":                     `1: "*" cannot stand outside quotes; put the key`,
		"Client#get() = 1\nb = 2":     `1: expected =, : or { after the key Client, got "b"; if # or // is part of the key`,
		"a = ${PORT:8080}":            `1: a substitution cannot hold a default`,
		"a = ${b${c}}":                `1: a substitution cannot hold another`,
		"a = ${}":                     `1: expected a path after ${`,
		"a = ${ ?b}":                  `1: expected a path after ${`,
		"a = ${b\n}":                  `1: expected } to close the substitution, got the end of the line`,
		"a = \"x\ty\"":                `1: a quoted string cannot hold the control character '\t'`,
		"a = caf\xe9":                 `1: the text is not valid UTF-8`,
		"# old\ra = 1\r":              `1: lines end in a carriage return alone`,
		"a = 1\rb = 2\r":              `1: lines end in a carriage return alone`,
		"a = \"\"\"\n\n\"\"\"\nb = ]": `4: expected a value, got "]"`,
		"x = 1\na = [\n1\n":           `2: the [ on this line is never closed`,
		"{}\n{}":                      `2: expected the end of the file`,
		"a. = 1":                      `1: a path cannot begin or end with a dot`,
		"a =":                         `1: expected a value, got the end of the file`,
		`include file("a"`:            `1: expected ) after the name`,
		`include "a" "b"`:             `1: expected a comma or a new line`,
		"a {}\na += 1":                `2: += appends to a list, but the key holds an object, set at test.conf:1`,
		"a = [1]\nb = x${a}":          `2: cannot join "x" and a list`,
		"a {\n b = ${a}\n}":           `2: cycle of substitutions: ${a} stands inside`,
		"a.x = ${b}\nb.y = ${a}":      `2: cycle of substitutions`,
		"a = ${b}\nb = ${a}":          `2: cycle of substitutions: ${b} -> ${a}`,
		"a = ${b.c}\nb = ${nope}":     `2: ${nope} is not set`,
	} {
		_, err := load(text)
		wantError(t, err, "test.conf:"+want)
	}
}

func wantError(t *testing.T, err error, prefix string) {
	t.Helper()
	if err == nil || !strings.HasPrefix(err.Error(), prefix) {
		t.Errorf("got error %v, want one that begins %s", err, prefix)
	}
}

func TestByteOrderMarks(t *testing.T) {
	for name, text := range map[string]string{"a.conf": "k = é", "a.json": `{"k": "é"}`, "a.properties": "k=é"} {
		var wide []byte
		for _, unit := range utf16.Encode([]rune("\uFEFF" + text + "\r\n")) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		for _, data := range [][]byte{[]byte("\uFEFF" + text), wide} {
			root, err := hocon.Load(hocon.Text(name, data))
			if err != nil {
				t.Fatal(err)
			}
			wantJSON(t, root, `{"k": "é"}`)
		}
	}
}

func TestProperties(t *testing.T) {
	root, err := hocon.Load(hocon.Text("a.properties", []byte("# no\\\na=\\ud83d\\ude00\\\\\r\nb\\:c : = x\\\r  #y\rd=\\")))
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, root, `{"a": "😀\\", "b:c": "= x#y", "d": ""}`)
	if line := root.Get("d").Origin().Line; line != 5 {
		t.Errorf("d is on line %d, want 5", line)
	}
	_, err = hocon.Load(hocon.Text("a.properties", []byte("\ndir=C:\\users")))
	wantError(t, err, `a.properties:2: \u must be followed`)
}
