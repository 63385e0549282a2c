package hocon

import (
	"iter"
	"slices"

	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

// Kind is the type of a [Value].
type Kind uint8

// The kinds of value.
const (
	// Missing is the kind of a nil *Value, which [Value.Get] returns for a path that is not set.
	Missing Kind = iota
	Null
	Bool
	Number
	String
	List
	Object
	// Unresolved stands, in a lenient load, for a value that could not be worked out; [Value.Err] says why.
	// Fields that were written for it all the same, as in `a = ${nope} { b = 1 }`, can be read as from an object.
	Unresolved
)

// String returns the kind's name in lower case.
func (k Kind) String() string {
	return [...]string{"missing", "null", "boolean", "number", "string", "list", "object", "unresolved"}[k]
}

// Value is a node of a configuration tree. It never changes, so it is safe for concurrent use.
// Every method may be called on nil.
type Value struct {
	at   place
	text string
	body *body
	kind Kind
}

// body is what lists, objects and unresolved values have besides. Substituted copies share it.
type body struct {
	items  []*Value
	fields table[*Value]
	// err is the first error at or beneath the value.
	err *Error
	// size and depth are those of the contents, kept so that limits are checked without walking shared trees.
	size  int
	depth int32
	// unfinished is set while NewObject may still add to the fields.
	unfinished bool
}

func (b *body) addItem(v *Value) {
	b.items = append(b.items, v)
	b.account("", v)
}

func (b *body) addField(key string, v *Value) {
	b.fields.add(key, v)
	b.account(key, v)
}

func (b *body) setField(i int, v *Value) {
	b.fields.entries[i].value = v
	b.account(b.fields.entries[i].key, v)
}

func (b *body) account(key string, v *Value) {
	b.size += valueSize + len(key) + len(v.text) + quota.Number(v.text)
	if v.body != nil {
		b.size = min(b.size+containerSize+v.body.size, maxExpansion+1) // a tree built by hand could overflow it
		if v.kind != Unresolved || v.Len() > 0 {
			b.depth = max(b.depth, v.body.depth+1)
		}
		if b.err == nil {
			b.err = v.body.err
		}
	}
}

// Kind returns the value's type.
func (v *Value) Kind() Kind {
	if v == nil {
		return Missing
	}
	return v.kind
}

// Origin returns where the value was set. For `a = ${b}` that is the line of a, while the fields and items inside it
// keep the places where they were written. For an object written in several places it is the first.
func (v *Value) Origin() Origin {
	if v == nil {
		return Origin{}
	}
	return v.at.origin()
}

// Text returns a string's contents, or a number, boolean or null as it was written. For other kinds it is empty.
func (v *Value) Text() string {
	if v == nil {
		return ""
	}
	return v.text
}

// Err returns why the value, or else the first value beneath it, is [Unresolved]. It is nil if none is.
// The error's place is that of the cause, which may be another key's line.
func (v *Value) Err() error {
	if v == nil || v.body == nil || v.body.err == nil {
		return nil
	}
	return v.body.err
}

// Get follows keys down from an object and returns nil if they lead nowhere. A dot in a key has no special meaning.
func (v *Value) Get(keys ...string) *Value {
	for _, key := range keys {
		if v == nil || v.body == nil {
			return nil
		}
		v = v.body.fields.get(key)
	}
	return v
}

// Fields yields an object's keys and values, in the order in which the keys first appeared.
func (v *Value) Fields() iter.Seq2[string, *Value] {
	return func(yield func(string, *Value) bool) {
		if v == nil || v.body == nil {
			return
		}
		for _, e := range v.body.fields.entries {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

// Items returns a list's elements, or nil for any other kind.
func (v *Value) Items() []*Value {
	if v.Kind() != List {
		return nil
	}
	return slices.Clone(v.body.items)
}

// Len returns the number of a list's items or an object's fields.
func (v *Value) Len() int {
	if v == nil || v.body == nil {
		return 0
	}
	return len(v.body.items) + len(v.body.fields.entries)
}
