package limit

// Priority ranks calls: a limit sheds the lower ones first.
type Priority int8

// The priorities, which package panel exports and documents.
const (
	Background Priority = iota - 2
	Low
	Normal
	Critical
)

// ByPriority has one T for each priority, from the lowest.
type ByPriority[T any] [Critical - Background + 1]T

// At returns the element for p.
func (b *ByPriority[T]) At(p Priority) *T { return &b[p-Background] }
