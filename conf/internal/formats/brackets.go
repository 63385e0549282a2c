package formats

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// gatherLists makes one list of key[0], key[1] and so on, and drops other brackets.
// It overwrites document.
func gatherLists(document []Property) []Property {
	type item struct {
		index int
		value *hocon.Value
	}
	lists := map[string][]item{}
	gathered := document[:0]
	for _, p := range document {
		key, index, indexed := cutIndex(p.Key)
		if key = unbracket(key); !indexed {
			gathered = append(gathered, Property{key, p.Value})
			continue
		}
		if lists[key] == nil {
			gathered = append(gathered, Property{Key: key})
		}
		lists[key] = append(lists[key], item{index, p.Value})
	}
	for i, p := range gathered {
		if p.Value != nil {
			continue
		}
		var values []*hocon.Value
		for _, it := range slices.SortedStableFunc(slices.Values(lists[p.Key]), func(a, b item) int { return cmp.Compare(a.index, b.index) }) {
			values = append(values, it.value)
		}
		gathered[i].Value = hocon.NewList(values[0].Origin(), values...)
	}
	return gathered
}

// cutIndex splits key[7]. It returns any other key whole.
func cutIndex(key string) (list string, index int, found bool) {
	if open := strings.LastIndexByte(key, '['); open > 0 && strings.HasSuffix(key, "]") {
		if index, err := strconv.ParseUint(key[open+1:len(key)-1], 10, 31); err == nil {
			return key[:open], int(index), true
		}
	}
	return key, 0, false
}

// unbracket turns a[b/c].d into a.b/c.d. Spring writes a part of a key in brackets to keep
// its punctuation, which may include [].
func unbracket(key string) string {
	if !strings.Contains(key, "[") {
		return key
	}
	var plain []byte
	open := -1 // where in plain the bracket is that may be closed next
	for i := 0; i < len(key); i++ {
		switch {
		case strings.HasPrefix(key[i:], "[]"):
			plain = append(plain, '[')
			i++
		case key[i] == '[':
			open = len(plain)
		case key[i] == ']' && open >= 0 && (i+1 == len(key) || key[i+1] == '.'):
			plain[open] = '.'
			if open > 0 && plain[open-1] == '.' {
				plain = slices.Delete(plain, open, open+1)
			}
			open = -1
			continue
		case key[i] == ']':
			open = -1
		}
		plain = append(plain, key[i])
	}
	return strings.TrimPrefix(string(plain), ".")
}
