package hocon

const (
	// MaxInput is the most bytes that one load reads. A file counts each time that it is included.
	MaxInput = 8 << 20
	// MaxDepth is the most levels of objects and lists beneath the root, however they come about.
	MaxDepth = 100

	maxIncludeDepth = 50
	maxIncludes     = 20_000
	// maxValues counts keys too. It bounds memory where MaxInput does not: two bytes of input can make an object.
	maxValues = 2_000_000
	// maxChain bounds the stack: how many values may be waiting on one another.
	maxChain = 20_000
	// maxExpansion bounds both the size of the result, were nothing in it shared, and what is copied to make it.
	maxExpansion = 64 << 20
	// valueSize is what a value counts towards maxExpansion besides its text.
	valueSize = 16
)

func (p place) checkDepth(depth int) {
	if depth > MaxDepth {
		panic(p.tooDeep())
	}
}

func (p place) tooDeep() *Error {
	return p.errorf("%w: more than %d levels of nesting", ErrLimit, MaxDepth)
}

func (p place) checkExpansion(size int) {
	if size > maxExpansion {
		p.failLimit("the configuration expands to more than %d MiB", maxExpansion>>20)
	}
}

// check holds b to the limits after the value at the given place was added to it.
func (b *body) check(at place) {
	at.checkDepth(b.depth)
	at.checkExpansion(b.size)
}
