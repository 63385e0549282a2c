package hocon

import (
	"slices"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

// resolver resolves values on demand, each once, in two steps. settle finds a slot's value or, for an object, only its
// keys. finish then resolves the values under those keys.
type resolver struct {
	root      slot
	lookupEnv func(string) (string, bool)
	// onSubstitution may be nil.
	onSubstitution func(string)
	// active has the substitutions that are being resolved, to name those of a cycle.
	active []*substitution
	// earlier is the waiting count of the innermost slot being settled that has an earlier value to look back to.
	earlier int32
	// earlierObjects has the earlier value that a lookup must see instead of the final one. lookBack fills it.
	earlierObjects map[slotLookup]*object
	// lenient says to go on after an error.
	lenient             bool
	chain, longestChain int
	memory              *quota.Memory
}

func (r *resolver) spend(at place, bytes int) { at.spend(r.memory, bytes) }

// errorf counts the error towards the memory limit, since a lenient load keeps each one.
func (r *resolver) errorf(at place, format string, args ...any) *Error {
	err := at.errorf(format, args...)
	r.spend(at, valueCost+2*len(err.Err.Error()))
	return err
}

func (r *resolver) descend(at place) {
	if r.chain++; r.chain > maxChain {
		at.failLimit("a chain of more than %d values that each need the next", maxChain)
	}
	if r.chain > r.longestChain {
		r.longestChain = r.chain
		r.spend(at, stackCost)
	}
}

// settle merges the definitions of s from the oldest on. A loop, not recursion, so that a key may have any number.
func (r *resolver) settle(s *slot) {
	// A cycle can be broken at any slot on it that has an earlier value. If s has none but a later one does, a second
	// attempt at s leads there. The first attempt then finds its work done.
	again := s.state == settling && !s.retried && !s.defined() && r.earlier > s.waiting
	if s.state != untouched && !again {
		return
	}
	r.descend(s.place())
	if s.state, s.retried = settling, again; !again {
		s.waiting = int32(len(r.active))
	}
	outer := r.earlier
	first := len(s.definitions) - 1
	for first > 0 && !hidesEarlier(s.definitions[first]) {
		first--
	}
	var tail growing
	definitions, marked := s.definitions[first:], 0
	for i, n := range definitions {
		if s.state == settled {
			break
		} else if s.defined() {
			r.earlier = s.waiting
		}
		// What is inside the earlier value looks back too. Marking each definition once keeps a long run linear.
		if via := wholeSelf(n); via != nil && s.object != nil {
			r.lookBack(s, via, part{node: &listNode{items: definitions[marked:i]}})
			marked = i
		}
		if c, ok := n.(*concatenation); ok {
			r.concatenate(s, c, &tail)
		} else {
			r.apply(s, n)
		}
	}
	s.state, s.definitions, r.earlier = settled, nil, outer
	r.chain--
}

// apply lays one definition, other than a concatenation, over what s holds so far.
func (r *resolver) apply(s *slot, n node) {
	if literal, ok := n.(*objectNode); ok {
		o := r.writable(s, literal.at)
		o.slots.entries = slices.Grow(o.slots.entries, len(literal.fields.entries))
		for _, f := range literal.fields.entries {
			o.define(f.key, f.value)
		}
	} else if tree, ok := n.(*Value); ok && tree.kind == Object {
		o := r.writable(s, tree.at)
		o.slots.entries = slices.Grow(o.slots.entries, tree.Len())
		for key, v := range tree.Fields() {
			o.define(key, v)
		}
	} else if res := r.evaluate(s, n); s.state != settled {
		if via, ok := n.(*substitution); ok && res.object != nil {
			r.lookBack(s, via, part{result: res})
		}
		r.merge(s, res)
	}
}

// evaluate returns the result of a node that is neither a concatenation nor a written object.
func (r *resolver) evaluate(s *slot, n node) result {
	switch n := n.(type) {
	case *Value:
		return resultOf(n)
	case *listNode:
		return resultOf(r.list(n))
	case *substitution:
		return r.substitute(s, n)
	case *slot:
		if r.settle(n); n.state == settling {
			return failure(n.place(), r.cycle(n.place(), n))
		}
		return n.result
	}
	return result{}
}

func (r *resolver) list(n *listNode) *Value {
	b := &body{items: make([]*Value, 0, len(n.items))}
	for _, item := range n.items {
		v, ok := item.(*Value)
		if !ok {
			v = r.finish(r.evaluate(nil, newSlot(nil, item)), 0)
		}
		if v != nil {
			b.addItem(v)
			b.check(v.at)
		}
		if b.err != nil && !r.lenient {
			break
		}
	}
	return &Value{at: n.at, kind: List, body: b}
}

// substitute resolves n, which stands in a definition of s.
func (r *resolver) substitute(s *slot, n *substitution) result {
	if n.enclosing && n.optional {
		return result{} // a cycle, which counts as undefined
	} else if n.enclosing {
		return failure(n.at, r.errorf(n.at, "cycle of substitutions: %v stands inside the object that it names", n))
	}
	if r.onSubstitution != nil {
		r.onSubstitution(strings.Join(n.path, "."))
	}
	scope := n.at.file.scope
	r.active = append(r.active, n)
	defer func() { r.active = r.active[:len(r.active)-1] }()

	var found result
	var blocked *slot
	if n.self {
		found, blocked = r.follow(n, s, n.path[n.own:])
	} else {
		found, blocked = r.follow(n, &r.root, scope, n.path)
	}
	if !found.defined() && blocked == nil && len(scope) > 0 {
		found, blocked = r.follow(n, &r.root, n.path)
	}
	if !found.defined() && blocked == nil {
		if text, ok := r.lookupEnv(strings.Join(n.path, ".")); ok {
			found.value = &Value{kind: String, text: text}
		}
	}
	switch {
	case found.value != nil:
		moved := *found.value
		moved.at = n.at
		return resultOf(&moved)
	case found.object != nil:
		return result{at: n.at, object: found.object, optional: n.optional}
	case n.optional:
		return result{}
	case blocked == nil:
		return failure(n.at, &Error{n.at.origin(), undefinedError{n}})
	case n.self:
		return failure(n.at, r.errorf(n.at, "%v refers to the key that it defines, which has no earlier value; a self-reference never reads the environment", n))
	}
	return failure(n.at, r.cycle(n.at, blocked))
}

// follow walks down from s. A slot that is being settled gives what it holds so far, which is how a cycle is broken by
// looking back; if that is nothing, the slot is returned as blocked.
func (r *resolver) follow(n *substitution, s *slot, paths ...[]string) (found result, blocked *slot) {
	found, blocked = r.look(s)
	for i, path := range paths {
		for j, key := range path {
			if found.err() != nil {
				return failure(n.at, found.err()), nil
			} else if found.object == nil {
				return result{}, blocked
			}
			r.spend(n.at, stepCost+len(key)/stepCost)
			if s = found.object.slots.get(key); s == nil {
				return result{}, nil
			}
			found, blocked = r.look(s)
			if o := r.earlierObjects[slotLookup{n, s}]; o != nil {
				earlier := &slot{state: settled, result: result{at: s.at, object: o}}
				// If the earlier object lacks the path, use the later definition instead of failing.
				if back, _ := r.follow(n, earlier, append([][]string{path[j+1:]}, paths[i+1:]...)...); back.defined() || n.optional {
					return back, nil
				}
			}
		}
	}
	return found, blocked
}

func (r *resolver) look(s *slot) (found result, blocked *slot) {
	r.settle(s)
	if s.state == settling && !s.defined() {
		return result{}, s
	}
	if s.object != nil {
		s.object.writer = nil
	}
	return s.result, nil
}

// cycle describes the substitutions that lead from s back to s.
func (r *resolver) cycle(at place, s *slot) *Error {
	const longest = 5
	links := r.active[s.waiting:]
	var names []string
	for _, n := range links[:min(len(links), longest)] {
		names = append(names, n.String())
	}
	if len(links) > longest {
		names = append(names, "...")
	}
	return r.errorf(at, "cycle of substitutions: %s leads back to itself", strings.Join(names, " -> "))
}

// finish returns the final value, or nil if it is undefined. depth counts the objects known to be around it.
func (r *resolver) finish(res result, depth int) *Value {
	o := res.object
	switch {
	case o == nil:
		return res.value
	case o.finishing && res.optional:
		return nil
	case o.finishing:
		return failure(res.at, r.errorf(res.at, "cycle of substitutions: the value would contain itself")).value
	case o.finished == nil:
		res.at.checkDepth(depth)
		r.descend(res.at)
		o.finishing, o.writer = true, nil
		o.finished = r.fields(o, depth)
		o.finishing = false
		r.chain--
	}
	if o.err != nil {
		return &Value{at: res.at, kind: Unresolved, body: o.finished}
	}
	return &Value{at: res.at, kind: Object, body: o.finished}
}

func (r *resolver) fields(o *object, depth int) *body {
	b := &body{err: o.err}
	entries := make([]entry[*Value], 0, len(o.slots.entries))
	for _, e := range o.slots.entries {
		if b.err != nil && !r.lenient {
			break
		}
		v := e.value.onlyValue()
		if v == nil {
			v = r.finish(r.evaluate(nil, e.value), depth+1)
		}
		if v != nil {
			entries = append(entries, entry[*Value]{e.key, v})
			b.account(e.key, v)
			b.check(v.at)
		}
	}
	b.fields.entries = entries
	if len(entries) == len(o.slots.entries) {
		b.fields.index = o.slots.index // the same keys in the same order
	}
	b.fields.ensureIndex()
	return b
}

// without removes from v the values that came only from fallback. It returns nil if nothing is left.
func without(v, fallback *Value) *Value {
	if v == fallback {
		return nil
	}
	if v.kind != Object && v.kind != Unresolved || fallback.Kind() != Object || fallback.Len() == 0 && v.Len() > 0 {
		return v
	}
	b := &body{}
	if v.kind == Unresolved {
		b.err = v.body.err
	}
	b.fields.entries = slices.Grow(b.fields.entries, v.Len())
	for key, field := range v.Fields() {
		if field = without(field, fallback.Get(key)); field != nil {
			b.addField(key, field)
		}
	}
	if len(b.fields.entries) == 0 && v.at == fallback.at && v.kind == Object {
		return nil
	}
	return &Value{at: v.at, kind: v.kind, body: b}
}
