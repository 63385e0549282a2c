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

// find returns the position of key, or -1.
func (t *table[T]) find(key string) int {
	if t.index == nil {
		return slices.IndexFunc(t.entries, func(e entry[T]) bool { return e.key == key })
	}
	if i, ok := t.index[key]; ok {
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

// add appends a key that the table does not have.
func (t *table[T]) add(key string, value T) {
	t.entries = append(t.entries, entry[T]{key, value})
	t.reindex()
}

// reindex catches up with appended entries.
func (t *table[T]) reindex() {
	if t.index == nil && len(t.entries) > longestScan {
		t.index = make(map[string]int, cap(t.entries))
	}
	for t.index != nil && len(t.index) < len(t.entries) {
		next := len(t.index)
		t.index[t.entries[next].key] = next
	}
}
