package hocon

// object is an object whose keys are known but whose values may not have been worked out yet. That is what lets one of
// its fields refer to another, or two objects to parts of each other.
type object struct {
	slots table[*slot]
	// writer is the slot that may still add to the object. It is nil once a substitution has seen the object.
	writer *slot
	// err is set if something that should have been merged in could not be resolved.
	err *Error
	// finishing is set while, and finished once, all that is beneath the object is worked out.
	finishing bool
	finished  *body
}

// slot is one key of an object, with every definition that it was given.
type slot struct {
	// definitions are in the order written.
	definitions []node
	// owner tells an object's own slots from those that it shares with an object that it inherits from.
	owner *object
	// result is the merge of the definitions so far. A self-reference sees it before it is final.
	result
	state   slotState
	retried bool
	// waiting is how many substitutions were being resolved when work on the slot began.
	waiting int32
}

type slotState uint8

const (
	untouched slotState = iota
	settling
	settled
)

// result is an object, any other value, or, if both are nil, undefined.
type result struct {
	at     place
	value  *Value
	object *object
	// optional is set if the result is nothing but an optional substitution's.
	optional bool
}

// newSlot takes at least one definition.
func newSlot(owner *object, definitions ...node) *slot {
	return &slot{definitions: definitions, owner: owner, result: result{at: definitions[len(definitions)-1].place()}}
}

func (s *slot) place() place { return s.at }

// onlyValue returns the value of a slot that has nothing to merge or resolve, or nil.
func (s *slot) onlyValue() *Value {
	if len(s.definitions) != 1 {
		return nil
	}
	v, _ := s.definitions[0].(*Value)
	return v
}

func resultOf(v *Value) result { return result{at: v.at, value: v} }

func failure(at place, err *Error) result {
	return resultOf(&Value{at: at, kind: Unresolved, body: &body{err: err}})
}

func (res result) defined() bool { return res.value != nil || res.object != nil }

// err returns the error of the result itself, not of what is beneath it.
func (res result) err() *Error {
	switch {
	case res.object != nil:
		return res.object.err
	case res.value.Kind() == Unresolved:
		return res.value.body.err
	}
	return nil
}

// merge lays a result over what s holds so far. An error stays, since what failed might have been an object.
func (r *resolver) merge(s *slot, over result) {
	switch {
	case !over.defined():
	case !s.defined():
		s.result = over
	case over.object != nil && s.object == nil && s.err() == nil:
		s.result = over
		s.optional = false
	case over.object != nil || s.object != nil && over.err() != nil:
		o := r.writable(s, over.at)
		if o.err == nil {
			o.err = over.err()
		}
		if over.object != nil {
			r.inherit(over.at, o, over.object)
		}
	case s.err() != nil:
		s.result = failure(s.at, s.err())
	default:
		s.result = over
	}
}

// writable makes s hold an object that it may add to, and returns that.
func (r *resolver) writable(s *slot, at place) *object {
	if s.object == nil || s.at.file.source == FallbackSource {
		s.at = at
	}
	if s.object == nil || s.object.writer != s {
		o := &object{writer: s, err: s.err()}
		if s.object != nil {
			r.spend(at, valueCost+containerCost)
			o.slots.entries = make([]entry[*slot], 0, len(s.object.slots.entries)+1)
			r.inherit(at, o, s.object)
		}
		s.result = result{at: s.at, object: o}
	}
	return s.object
}

// inherit lays the fields of from over those of o, sharing the slots that o has nothing to add to.
func (r *resolver) inherit(at place, o, from *object) {
	fresh := len(o.slots.entries) == 0
	cost := copyCost
	if len(o.slots.entries)+len(from.slots.entries) > longestScan {
		cost *= 2 // for the index
	}
	for _, e := range from.slots.entries {
		r.spend(at, cost+len(e.key)/stepCost)
		if fresh || o.slots.find(e.key) < 0 {
			o.slots.add(e.key, e.value)
		} else if o.slots.get(e.key) != e.value {
			r.spend(at, valueCost)
			o.define(e.key, e.value)
		}
	}
}

// define adds a definition of key.
func (o *object) define(key string, n node) {
	i := o.slots.find(key)
	if i < 0 {
		o.slots.add(key, newSlot(o, n))
		return
	}
	if s := o.slots.entries[i].value; s.owner == o {
		s.definitions = append(s.definitions, n)
	} else {
		o.slots.entries[i].value = newSlot(o, s, n)
	}
}
