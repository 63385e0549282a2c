package hocon

import "slices"

// table is a map that keeps its keys in order. Most objects are small, and for those a scan beats hashing.
type table[T any] struct {
	entries []entry[T]
	index   map[string]int
}

type entry[T any] struct {
	key   string
	value T
}

const longestScan = 64

// sameKeys returns a table with the keys of t and no values yet. They share an index, so neither may gain a key.
func sameKeys[T, U any](t table[U]) table[T] {
	entries := make([]entry[T], len(t.entries))
	for i, e := range t.entries {
		entries[i].key = e.key
	}
	return table[T]{entries, t.index}
}

// find returns the last position of key, or -1.
func (t *table[T]) find(key string) int {
	if t.index == nil {
		for i, e := range slices.Backward(t.entries) {
			if e.key == key {
				return i
			}
		}
	} else if i, ok := t.index[key]; ok {
		return i
	}
	return -1
}

func (t *table[T]) get(key string) (value T) {
	if i := t.find(key); i >= 0 {
		value = t.entries[i].value
	}
	return value
}

// add appends an entry, even if the table has its key.
func (t *table[T]) add(key string, value T) {
	if t.index != nil {
		t.index[key] = len(t.entries)
	}
	t.entries = append(t.entries, entry[T]{key, value})
	t.ensureIndex()
}

// ensureIndex makes the index once the table is long enough to need one.
func (t *table[T]) ensureIndex() {
	if t.index == nil && len(t.entries) > longestScan {
		t.index = make(map[string]int, cap(t.entries))
		for i, e := range t.entries {
			t.index[e.key] = i
		}
	}
}
