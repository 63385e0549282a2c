package hocon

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
func NewObject(at Origin, fields ...Field) *Value {
	object := unfinishedObject(placeOf(at))
	for _, f := range fields {
		if len(f.Path) == 0 || f.Value == nil {
			continue
		}
		if len(f.Path) > MaxDepth+2 {
			f = Field{f.Path[:MaxDepth+2], failure(f.Value.at, f.Value.at.tooDeep()).value}
		}
		object.body.put(f.Path, f.Value)
	}
	object.body.finish()
	return object
}

func unfinishedObject(at place) *Value {
	return &Value{at: at, kind: Object, body: &body{unfinished: true}}
}

// put assigns v to a path. Objects that were passed in are copied before anything is added to them.
func (b *body) put(path []string, v *Value) {
	i := b.fields.find(path[0])
	if i < 0 {
		i = len(b.fields.entries)
		b.fields.add(path[0], nil)
	}
	field := &b.fields.entries[i].value
	switch old := *field; {
	case len(path) == 1 && (v.kind != Object || old.Kind() != Object):
		*field = v
		return
	case old.Kind() != Object:
		*field = unfinishedObject(v.at)
	case !old.body.unfinished:
		*field = unfinishedObject(old.at)
		(*field).body.putAll(old)
	}
	if len(path) > 1 {
		(*field).body.put(path[1:], v)
	} else {
		(*field).body.putAll(v)
	}
}

func (b *body) putAll(object *Value) {
	for key, v := range object.Fields() {
		b.put([]string{key}, v)
	}
}

func (b *body) finish() {
	b.unfinished = false
	for _, e := range b.fields.entries {
		if inner := e.value.body; inner != nil && inner.unfinished {
			inner.finish()
		}
		b.account(e.key, e.value)
	}
}
