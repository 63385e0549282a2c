package hocon

import "github.com/breakerpanel/breakerpanel/conf/internal/quota"

const (
	// MaxInput is the most bytes that one load reads. A file counts each time that it is included.
	MaxInput = 8 << 20
	// MaxDepth is the most levels of objects and lists beneath the root, however they come about.
	MaxDepth = 100

	maxIncludeDepth = 50
	maxIncludes     = 20_000
	// maxChain bounds the stack: how many values may be waiting on one another.
	maxChain = 10_000
	// maxMemoryMiB bounds what is parsed and what substitutions copy, together.
	maxMemoryMiB = 80
	// maxExpansion bounds the size of the result with every shared value copied. [Value.Any] takes about that much.
	maxExpansion = 64 << 20
)

// What things count towards maxMemoryMiB, in bytes.
const (
	// valueCost covers a value from parsing to the result, and containerCost is what a list or an object adds.
	valueCost     = 224
	containerCost = 128
	// copyCost is for a field or an item that is shared with another object or list, and stepCost for a mere visit.
	copyCost = 64
	stepCost = 16
	// stackCost is for each value that waits on another.
	stackCost = 4 << 10
)

// What things count towards maxExpansion besides their text, in bytes.
const (
	valueSize     = 64
	containerSize = 192
)

func (p place) spend(memory *quota.Memory, bytes int) {
	if err := memory.Spend(bytes); err != nil {
		p.fail("%w", err)
	}
}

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

// check enforces the limits on b after the value at the given place was added to it.
func (b *body) check(at place) {
	at.checkDepth(int(b.depth))
	at.checkExpansion(b.size)
}
