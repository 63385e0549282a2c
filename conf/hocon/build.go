package hocon

import "slices"

// NewString returns a string. Its text is literal: nothing in it is substituted.
func NewString(at Origin, text string) *Value {
	return &Value{at: placeOf(at), kind: String, text: text}
}

// NewList returns a list of the items that are not nil.
func NewList(at Origin, items ...*Value) *Value {
	list := &Value{at: placeOf(at), kind: List, body: &body{}}
	for _, item := range items {
		if item != nil {
			list.body.addItem(item)
		}
	}
	return list
}

// Field is one assignment in [NewObject]: `a.b = 1` has the Path {"a", "b"}.
type Field struct {
	Path  []string
	Value *Value
}

// NewObject returns the object that the fields make when written in this order: objects under the same key merge, and
// otherwise the later value wins. An object that a path implies has the origin of the first value put in it.
// A field with no path or a nil value is left out, and one nested beyond [MaxDepth] makes the tree fail to load.
func NewObject(at Origin, fields ...Field) *Value { return buildObject(placeOf(at), fields) }

func buildObject(at place, fields []Field) *Value {
	var byKey table[[]Field]
	for _, f := range fields {
		if len(f.Path) == 0 || f.Value == nil {
			continue
		}
		rest := Field{f.Path[1:], f.Value}
		if len(rest.Path) > MaxDepth+1 {
			rest = Field{rest.Path[:MaxDepth+1], failure(f.Value.at, f.Value.at.tooDeep()).value}
		}
		if i := byKey.find(f.Path[0]); i >= 0 {
			byKey.entries[i].value = append(byKey.entries[i].value, rest)
		} else {
			byKey.add(f.Path[0], []Field{rest})
		}
	}
	object := &Value{at: at, kind: Object, body: &body{fields: sameKeys[*Value](byKey)}}
	for i, e := range byKey.entries {
		object.body.setField(i, buildValue(e.value))
	}
	return object
}

// buildValue merges all that was assigned to one key. Paths are relative to that key.
func buildValue(assigned []Field) *Value {
	for i, f := range slices.Backward(assigned) {
		if len(f.Path) == 0 && f.Value.kind != Object {
			assigned = assigned[min(i+1, len(assigned)-1):]
			break
		}
	}
	first := assigned[0]
	if len(assigned) == 1 && len(first.Path) == 0 {
		return first.Value
	}
	var fields []Field
	for _, f := range assigned {
		if len(f.Path) > 0 {
			fields = append(fields, f)
			continue
		}
		for key, v := range f.Value.Fields() {
			fields = append(fields, Field{[]string{key}, v})
		}
	}
	return buildObject(first.Value.at, fields)
}
