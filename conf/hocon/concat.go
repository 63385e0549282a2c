package hocon

import (
	"cmp"
	"slices"
	"strings"
)

// growing is the string or list that a slot's last concatenation made. The next one, if it begins with that value,
// extends the same memory, so that a run of `a += x` or `a = ${a}x` takes linear time.
type growing struct {
	value *Value
	text  *strings.Builder
}

// part is a defined part of a concatenation. A written object stays a node, to be merged like a repeated key.
type part struct {
	node node
	result
}

func (p part) isGap() bool { _, ok := p.node.(gap); return ok }

func (p part) isObject() bool {
	_, written := p.node.(*objectNode)
	return written || p.object != nil
}

func (p part) describe() string {
	if p.isObject() {
		return "an object"
	}
	return p.value.describe()
}

// concatenate lays c over what s holds so far.
func (r *resolver) concatenate(s *slot, c *concatenation, tail *growing) {
	parts := make([]part, 0, len(c.parts))
	var failed, objects, lists, texts int
	var via *substitution
	for i, n := range c.parts {
		p := part{node: n}
		sub, ok := n.(*substitution)
		if via = cmp.Or(via, sub); ok && i == 0 && sub.isWholeSelf() && s.defined() {
			p.result = s.result // not looked up, so that s may go on adding to it in place
		} else if _, written := n.(*objectNode); !written {
			if p.result = r.evaluate(s, n); s.state == settled {
				return // by a second attempt
			}
		}
		switch {
		case p.isGap():
		case p.isObject():
			objects++
		case !p.defined():
			continue
		case p.value.kind == Unresolved:
			failed++
		case p.value.kind == List:
			lists++
		default:
			texts++
		}
		parts = append(parts, p)
	}
	if failed+objects+lists > 0 {
		parts = slices.DeleteFunc(parts, part.isGap)
	}
	switch {
	case len(parts) == 0:
	case failed > 0 || objects == len(parts):
		for _, p := range parts {
			if via != nil && p.isObject() {
				r.lookBack(s, via, p)
			}
		}
		r.mergeParts(s, c.at, parts)
	case texts > 0 && objects+lists > 0:
		r.merge(s, r.mismatch(c, parts))
	case lists > 0:
		r.merge(s, r.joinLists(c, parts, tail))
	default:
		r.merge(s, r.joinText(c, parts, tail))
	}
}

// mergeParts lays the objects and the failures among the parts over s.
func (r *resolver) mergeParts(s *slot, at place, parts []part) {
	for i, p := range parts {
		switch {
		case p.isObject() && p.object == nil:
			r.writable(s, at)
			r.apply(s, p.node)
		case i == 0 && p.object != nil && p.object == s.object:
		case p.object != nil || p.err() != nil:
			p.at, p.optional = at, false
			r.merge(s, p.result)
		}
	}
}

func (r *resolver) mismatch(c *concatenation, parts []part) result {
	first := parts[0]
	if c.appends {
		return failure(c.at, r.errorf(c.at, "+= appends to a list, but the key holds %s, set at %v", first.describe(), first.at.origin()))
	}
	other := slices.IndexFunc(parts, func(p part) bool {
		return p.isObject() != first.isObject() || (p.value.Kind() == List) != (first.value.Kind() == List)
	})
	return failure(c.at, r.errorf(c.at, "cannot join %s and %s", first.describe(), parts[other].describe()))
}

func (r *resolver) joinText(c *concatenation, parts []part, tail *growing) result {
	if len(parts) == 1 && !parts[0].isGap() {
		return parts[0].result // keeps its type
	}
	if tail.value.Kind() == String && parts[0].value == tail.value {
		parts = parts[1:]
	} else {
		tail.text = new(strings.Builder)
	}
	for _, p := range parts {
		text := p.value.Text()
		if space, ok := p.node.(gap); ok {
			text = string(space)
		}
		r.spend(c.at, 3*len(text)) // a builder grows by copying
		tail.text.WriteString(text)
	}
	tail.value = &Value{at: c.at, kind: String, text: tail.text.String()}
	return resultOf(tail.value)
}

func (r *resolver) joinLists(c *concatenation, parts []part, tail *growing) result {
	joined, rest := &body{}, parts
	if tail.value.Kind() == List && parts[0].value == tail.value {
		*joined, rest = *tail.value.body, parts[1:]
	}
	tail.value = nil
	for len(rest) > 0 {
		// An object whose keys are indexes counts as a list. Parts join from the left, so leading objects merge first.
		next, v := 1, rest[0].value
		if rest[0].isObject() {
			if len(rest) == len(parts) {
				next = slices.IndexFunc(rest, func(p part) bool { return !p.isObject() })
			}
			var merged slot
			r.mergeParts(&merged, c.at, rest[:next])
			v = r.finish(merged.result, 0)
			r.spend(c.at, v.body.size) // its keys are parsed and sorted
		}
		r.spend(c.at, stepCost*v.Len())
		items, ok := v.asList()
		if v.kind != List && v.Err() != nil {
			return failure(c.at, v.body.err)
		} else if !ok {
			return r.mismatch(c, parts)
		}
		for _, item := range items {
			joined.addItem(item)
		}
		joined.check(c.at)
		rest = rest[next:]
	}
	tail.value = &Value{at: c.at, kind: List, body: joined}
	return resultOf(tail.value)
}
