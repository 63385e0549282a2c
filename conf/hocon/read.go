package hocon

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Bool reads true, yes or on, and false, no or off, in any letter case.
func (v *Value) Bool() (bool, error) {
	switch strings.ToLower(v.trimmed()) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, v.expected("a boolean (true, false, on, off, yes or no)")
}

// Int reads a whole number that fits in 32 bits, from a number or a string.
func (v *Value) Int() (int, error) {
	f, err := v.Float()
	switch {
	case err != nil || f != math.Trunc(f):
		return 0, v.expected("a whole number")
	case f < math.MinInt32 || f > math.MaxInt32:
		return 0, v.expected("a whole number from -2147483648 to 2147483647")
	}
	return int(f), nil
}

// Float reads a finite decimal number, from a number or a string.
func (v *Value) Float() (float64, error) {
	text := v.trimmed()
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || numberPrefix(text) != text {
		return 0, v.expected("a number")
	}
	return f, nil
}

// Strings reads a list of strings, numbers and booleans as text. It also takes an object with the keys 0, 1, 2 and so
// on, and a string of items separated by commas, which is how properties and environment variables hold lists.
func (v *Value) Strings() ([]string, error) {
	texts := []string{}
	if v.Kind() == String {
		for item := range strings.SplitSeq(v.text, ",") {
			if item = strings.TrimFunc(item, isSpace); item != "" {
				texts = append(texts, item)
			}
		}
		return texts, nil
	}
	items, ok := v.asList()
	if !ok {
		return nil, v.expected("a list")
	}
	for _, item := range items {
		if item.kind == Null || item.body != nil {
			return nil, item.expected("a string in the list")
		}
		texts = append(texts, item.text)
	}
	return texts, nil
}

// asList returns the items of a list, or those of an object's values whose keys are indexes.
func (v *Value) asList() (items []*Value, ok bool) {
	if v.Kind() == List {
		return v.body.items, true
	}
	if v.Kind() != Object {
		return nil, false
	}
	type indexed struct {
		index uint64
		item  *Value
	}
	var found []indexed
	for key, item := range v.Fields() {
		if index, err := strconv.ParseUint(key, 10, 31); err == nil {
			found = append(found, indexed{index, item})
		}
	}
	slices.SortStableFunc(found, func(a, b indexed) int { return cmp.Compare(a.index, b.index) })
	for _, f := range found {
		items = append(items, f.item)
	}
	return items, len(items) > 0
}

func (v *Value) trimmed() string { return strings.TrimFunc(v.Text(), isSpace) }

func (v *Value) expected(what string) error {
	switch v.Kind() {
	case Missing:
		return place{}.errorf("expected %s, but the key is not set", what)
	case Unresolved:
		return v.body.err
	}
	return v.at.errorf("expected %s, got %s", what, v.describe())
}

func (v *Value) describe() string {
	switch v.kind {
	case Object:
		return "an object"
	case List:
		return "a list"
	case Null, Bool:
		return v.text
	}
	return quote(v.text)
}
