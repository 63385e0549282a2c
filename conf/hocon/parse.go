package hocon

import (
	"slices"

	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

// parser turns one HOCON or JSON file into nodes.
type parser struct {
	scanner
	position
	reader *reader
	// keys is the path of the field that is being read, from the root of this file.
	keys []string
	// field is the text from the start of that field on, for messages.
	field string
	// includedInList is set if the whole file lies inside a list.
	includedInList bool
}

// position says where in the tree the parser is. An included file starts at that of its include statement.
type position struct {
	// scope is the path at which the file was included.
	scope  []string
	depth  int
	inList bool
}

// document adds the fields of the whole file to into.
func (p *parser) document(into *objectNode) {
	p.skipBlank()
	p.field = p.rest
	switch {
	case p.sees("["):
		p.at.fail("the root of a file must be an object, not a list")
	case p.sees("{"):
		p.bracedFields(into)
		p.skipBlank()
	default:
		p.fields(into)
	}
	if p.sees("}") {
		p.at.fail("this } closes nothing")
	}
	if p.rest != "" {
		p.unexpected("the end of the file after the closing }")
	}
}

func (p *parser) bracedFields(into *objectNode) {
	opened := p.at
	p.take(1)
	p.fields(into)
	if !p.accept("}") {
		opened.fail("the { on this line is never closed")
	}
}

func (p *parser) fields(into *objectNode) {
	for p.skipBlank(); p.rest != "" && !p.sees("}"); p.separator("}") {
		p.field = p.rest
		if p.acceptInclude() {
			p.include(into)
		} else {
			p.assignment(into)
		}
	}
}

// separator reads what stands between two fields or items.
func (p *parser) separator(closer string) {
	newline := p.skipBlank()
	if p.accept(",") {
		p.skipBlank()
	} else if !newline && p.rest != "" && !p.sees(closer) {
		p.unexpectedInValue("a comma or a new line")
	}
}

func (p *parser) assignment(into *objectNode) {
	at, outerKeys, outerDepth := p.at, len(p.keys), p.depth
	p.keys = p.path(p.keys)
	added := len(p.keys) - outerKeys
	if added == 0 {
		p.unexpectedInKey(at, nil)
	}
	p.depth += added - 1
	at.checkDepth(p.depth)

	var value node
	switch p.skipBlank(); {
	case p.sees("{"):
		value = p.value()
	case p.accept("=") || p.accept(":"):
		p.skipBlank()
		value = p.value()
	case p.accept("+="):
		p.skipBlank()
		value = p.appended(at)
	default:
		p.unexpectedInKey(at, p.keys[outerKeys:])
	}
	p.assign(into, at, p.keys[outerKeys:], value)
	p.keys, p.depth = p.keys[:outerKeys], outerDepth
}

// assign adds a field. A dotted key goes into the objects that its parts were last given, which means the same as new
// ones and keeps a flat file as cheap as a nested one.
func (p *parser) assign(into *objectNode, at place, path []string, value node) {
	last := len(path) - 1
	for _, key := range path[:last] {
		inner, ok := into.fields.get(key).(*objectNode)
		if !ok {
			p.reader.spend(at, valueCost+containerCost)
			inner = &objectNode{at: at}
			into.fields.add(key, inner)
		}
		into = inner
	}
	into.fields.add(path[last], value)
}

func (p *parser) appended(at place) node {
	if p.inList {
		at.fail("+= cannot be used inside a list, where a key has no path to refer back to")
	}
	p.reader.spend(at, 2*valueCost)
	outer := p.enter(true)
	list := &listNode{at, []node{p.value()}}
	p.position = outer
	return &concatenation{at, []node{&substitution{at: at, self: true, optional: true}, list}, true}
}

// enter goes one level down and returns the position to restore afterwards.
func (p *parser) enter(list bool) position {
	p.reader.spend(p.at, containerCost)
	outer := p.position
	p.depth++
	p.inList = p.inList || list
	p.at.checkDepth(p.depth)
	return outer
}

// value reads all the parts of a value, up to the end of the line or a character that cannot belong to it.
func (p *parser) value() node {
	at := p.at
	var (
		first [1]node
		parts = first[:0]
		// text gathers neighbouring strings, numbers and keywords, which make one part.
		text joiner
		bare bool
	)
	add := func(part node) {
		p.reader.spend(at, valueCost)
		parts = append(parts, part)
	}
	endText := func() {
		if text.pieces > 0 {
			joined := text.String()
			p.reader.spend(at, quota.Number(joined))
			add(scalar(at, joined, bare && text.pieces == 1))
			text = joiner{}
		}
	}
	for space := ""; ; space = p.spaces() {
		nested := p.sees("{") || p.sees("[") || p.sees("${")
		var piece string
		switch {
		case nested:
			endText()
		case p.sees(`"`):
			piece, bare = p.quoted(), false
		default:
			if piece = p.unquoted(); piece == "" {
				endText()
				return p.combine(at, parts)
			}
			bare = true
		}
		if text.pieces > 0 {
			text.addText(space)
		} else if space != "" {
			add(gap(space))
		}
		if nested {
			add(p.nested())
		} else {
			text.add(piece)
		}
	}
}

func scalar(at place, text string, bare bool) *Value {
	v := &Value{at: at, kind: String, text: text}
	switch {
	case !bare:
	case text == "true" || text == "false":
		v.kind = Bool
	case text == "null":
		v.kind = Null
	case isNumber(text):
		v.kind = Number
	}
	return v
}

func (p *parser) combine(at place, parts []node) node {
	switch len(parts) {
	case 0:
		p.unexpectedInValue("a value")
	case 1:
		return parts[0]
	}
	var text, collection bool
	for _, part := range parts {
		switch part.(type) {
		case *Value:
			text = true
		case *listNode, *objectNode:
			collection = true
		}
	}
	if text && collection {
		at.fail("text cannot be joined to a list or an object; put a comma between them, or quote the whole value if it is text")
	}
	return &concatenation{at: at, parts: slices.Clone(parts)}
}

func (p *parser) nested() node {
	if p.accept("${") {
		return p.substitution()
	}
	isList := p.sees("[")
	outer := p.enter(isList)
	defer func() { p.position = outer }()
	if isList {
		return p.list()
	}
	object := &objectNode{at: p.at}
	p.bracedFields(object)
	return object
}

func (p *parser) list() node {
	list := &listNode{at: p.at}
	p.take(1)
	for p.skipBlank(); !p.accept("]"); p.separator("]") {
		if p.rest == "" {
			list.at.fail("the [ on this line is never closed")
		}
		p.field = p.rest
		list.items = append(list.items, p.value())
	}
	return list
}

func (p *parser) substitution() node {
	n := &substitution{at: p.at, field: p.keys[len(p.keys)-1], optional: p.accept("?")}
	p.spaces()
	n.path = p.path(nil)
	if len(n.path) == 0 || !p.accept("}") {
		p.unexpectedInSubstitution(n)
	}
	if p.includedInList {
		n.at.fail("%v cannot be used in a file that is included inside a list", n)
	}
	p.reader.spend(n.at, containerCost+2*stepCost*len(n.path))
	if shared := min(len(n.path), len(p.keys)); !p.inList && slices.Equal(n.path[:shared], p.keys[:shared]) {
		n.self, n.own = shared == len(p.keys), uint8(shared)
		n.enclosing = !n.self
	}
	return n
}
