package registry

import "strings"

// families counts breakers by the part of their id before its first slash. Ids
// with no slash are one family. A family with over a tenth of max-breakers is
// large, and while there is one, only large families lose breakers to make room.
type families struct {
	sizes map[string]int
	share int // a tenth of max-breakers
	large int // how many families are
}

func newFamilies(maxBreakers int) families {
	return families{sizes: map[string]int{}, share: max(maxBreakers/10, 1)}
}

func familyOf(id string) string { return id[:strings.IndexByte(id, '/')+1] }

func (f *families) isLarge(id string) bool { return f.sizes[familyOf(id)] > f.share }

// add changes the size of an id's family by n.
func (f *families) add(id string, n int) {
	if f.isLarge(id) {
		f.large--
	}
	if f.sizes[familyOf(id)] += n; f.isLarge(id) {
		f.large++
	} else if f.sizes[familyOf(id)] == 0 {
		delete(f.sizes, familyOf(id))
	}
}

// mayTake reports whether one id may evict another.
func (f *families) mayTake(taker, id string) bool {
	return f.large == 0 || f.isLarge(id) && f.sizes[familyOf(id)] >= f.sizes[familyOf(taker)]
}

// mayOverflow reports whether an id gets a breaker although a large family has
// filled the panel with busy ones. That takes it at most a tenth past its limit.
func (f *families) mayOverflow(id string, excess int) bool {
	return f.large > 0 && !f.isLarge(id) && excess < f.share
}
