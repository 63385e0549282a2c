package hocon

import "slices"

// A slotLookup identifies one substitution's lookup of one slot on its path.
type slotLookup struct {
	by *substitution
	of *slot
}

// wholeSelf returns the substitution in a definition that refers to the key's whole earlier value, as in `a = ${a} {…}`, or nil.
func wholeSelf(n node) *substitution {
	parts := []node{n}
	if c, ok := n.(*concatenation); ok {
		parts = c.parts
	}
	for _, part := range parts {
		if sub, ok := part.(*substitution); ok && sub.isWholeSelf() {
			return sub
		}
	}
	return nil
}

// lookBack makes the substitutions inside from, which a definition is about to lay over the object that s holds, see s
// as it is now. In `a.x = 1, a = ${b} { x = 2, y = ${a.x} }` the second a needs a, so it refers to itself and y is 1.
// The same goes for a y inside b. They are only marked here, since resolving them now could report a false cycle.
func (r *resolver) lookBack(s *slot, via *substitution, from part) {
	if s.object == nil || from.object == s.object {
		return
	} else if _, inherited := s.definitions[0].(*slot); inherited {
		return
	}
	seen := map[*slot]bool{}
	var visit func(n node)
	visitObject := func(o *object) {
		if o != nil && o.finished == nil {
			for _, e := range o.slots.entries {
				visit(e.value)
			}
		}
	}
	visit = func(n node) {
		r.spend(via.at, 2*stepCost)
		r.descend(via.at)
		var inner []node
		switch n := n.(type) {
		case *substitution:
			r.spend(via.at, len(n.path)*(1+len(via.field)/stepCost))
			if key := (slotLookup{n, s}); !n.self && slices.Contains(n.path, via.field) && r.earlierObjects[key] == nil {
				r.spend(via.at, valueCost)
				r.earlierObjects[key], s.object.writer = s.object, nil
			}
		case *objectNode:
			for _, f := range n.fields.entries {
				visit(f.value)
			}
		case *listNode:
			inner = n.items
		case *concatenation:
			inner = n.parts
		case *slot:
			if !seen[n] && n != s {
				seen[n], inner = true, n.definitions
				visitObject(n.object)
			}
		}
		for _, n := range inner {
			visit(n)
		}
		r.chain--
	}
	if visitObject(from.object); from.object == nil {
		visit(from.node)
	}
}
