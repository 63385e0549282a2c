package hocon

// node is a value as it was written: a *Value, *objectNode, *listNode, *substitution, *concatenation or gap.
// While objects are merged, a *slot also serves as one, for a field that is inherited from another object.
type node interface{ place() place }

// objectNode keeps repeated keys apart, because their order matters to self-references.
type objectNode struct {
	at     place
	fields table[node]
}

type listNode struct {
	at    place
	items []node
}

type substitution struct {
	at   place
	path []string
	// field is the last key of the field that is being defined.
	field string
	// self is set if the path leads to or through the field that is being defined, which takes its first own keys.
	self bool
	own  uint8
	// enclosing is set if the path is that of an object around the field.
	enclosing bool
	optional  bool
}

// concatenation is several values side by side. `a += b` is the concatenation `${?a} [b]`.
type concatenation struct {
	at      place
	parts   []node
	appends bool
}

// gap is the unquoted whitespace between the parts of a concatenation. It counts only in a string.
type gap string

func (v *Value) place() place         { return v.at }
func (n *objectNode) place() place    { return n.at }
func (n *listNode) place() place      { return n.at }
func (n *substitution) place() place  { return n.at }
func (n *concatenation) place() place { return n.at }
func (gap) place() place              { return place{} }

func (n *substitution) isWholeSelf() bool { return n.self && int(n.own) == len(n.path) }

// String returns the substitution much as it was written.
func (n *substitution) String() string {
	if n.optional {
		return "${?" + showPath(n.path) + "}"
	}
	return "${" + showPath(n.path) + "}"
}

// hidesEarlier reports whether n is known, with no lookup, to replace whatever its key held before.
func hidesEarlier(n node) bool {
	switch n := n.(type) {
	case *Value:
		return n.kind != Object
	case *listNode:
		return true
	case *concatenation:
		hasList := false
		for _, part := range n.parts {
			switch part.(type) {
			case *substitution:
				return false
			case *listNode:
				hasList = true
			}
		}
		return hasList
	}
	return false
}
