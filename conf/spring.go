package conf

import (
	"slices"
	"strconv"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// parseAsSpring reads the spellings that Spring takes and we do not: 1 and 0 for a switch,
// 0x10 and #10, and a float that ends in f or d.
func (s syntax) parseAsSpring(v *hocon.Value) (value any, ok bool) {
	parse := func(text string) (any, bool) { return s.parse(hocon.NewString(v.Origin(), text)) }
	text := word(v)
	switch {
	case text == "0" || text == "1":
		value, ok = parse(strconv.FormatBool(text == "1"))
		_, isSwitch := value.(bool)
		return value, ok && isSwitch
	case strings.HasPrefix(text, "0x"), strings.HasPrefix(text, "#"):
		n, err := strconv.ParseInt(strings.Replace(text, "#", "0x", 1), 0, 32)
		value, ok = parse(strconv.FormatInt(n, 10))
		return value, ok && err == nil
	case strings.HasSuffix(text, "f"), strings.HasSuffix(text, "d"):
		value, ok = parse(text[:len(text)-1])
		_, isFloat := value.(float64)
		return value, ok && isFloat
	}
	return nil, false
}

// withoutEmptyItems returns a list without the items that Spring skips, and any other value as it is.
func withoutEmptyItems(v *hocon.Value) *hocon.Value {
	isEmpty := func(item *hocon.Value) bool {
		return item.Kind() == hocon.Null || item.Kind() == hocon.String && word(item) == ""
	}
	switch v.Kind() {
	case hocon.List:
		return hocon.NewList(v.Origin(), slices.DeleteFunc(v.Items(), isEmpty)...)
	case hocon.Object: // A list may be written as key[0], key[1].
		if texts, err := v.Strings(); err == nil && slices.Contains(texts, "") {
			return hocon.NewString(v.Origin(), strings.Join(texts, ","))
		}
	}
	return v
}
