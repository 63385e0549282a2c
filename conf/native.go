package conf

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/spring"
)

const noTime = time.Duration(0)

var idTooLong = fmt.Sprintf("expected an id of at most %d bytes", maxIDLength)

// readSetting reads one value in our own keys, which are also Lagom's and Akka's.
func (r *reader) readSetting(n node) {
	if n.isEmptyBlock() && (!isKeyName(n.path) || !strings.Contains(n.rest(), ".")) {
		r.nativeBlock(n, n.rest())
		return
	}
	id, name, hasID := cutLast(n.rest())
	k := keyNamed(name)
	if k == nil {
		k = keyNamed(r.spelling(n, name, keyNames()))
	}
	switch {
	case !hasID && k != nil:
		r.refuse(n, fmt.Sprintf("a setting belongs in a breaker's block; did you mean %s.default.%s?", n.root(), k.name))
	case !hasID:
		r.refuse(n, "expected a breaker's block of settings, found "+describe(n.Value))
	case k == nil:
		r.refuse(n, "unknown key"+didYouMean(name, keyNames()))
	default:
		e := r.parse(n, k.syntax)
		if e != nil && e.unitless && e.value != noTime {
			r.warnings.at(e, fmt.Sprintf("has no unit, so it is milliseconds: %v", e.value))
		}
		r.put(r.nativeBlock(n, id), k.name, e)
	}
}

func (r *reader) nativeBlock(n node, id string) block {
	if n.root() == nativeRoot {
		r.nativeIDs[id] = true
	} else {
		r.sawOtherDialect = true
	}
	return r.idBlock(n, id)
}

func (r *reader) idBlock(n node, id string) block {
	if len(id) > maxIDLength {
		r.refuse(n, idTooLong)
	} else if strings.ContainsRune(id, utf8.RuneError) {
		r.refuse(n, "the id is not valid UTF-8; save the file as UTF-8")
	}
	return r.blockOf(n, r.ids, id)
}

// readBlackdoor reads the three defaults of blackdoor/breaker.
func (r *reader) readBlackdoor(n node) {
	r.sawOtherDialect = true
	switch defaults := r.blockOf(n, r.ids, defaultID); spring.Relax(n.rest()) {
	case "defaultfailurethresh":
		// Not max-failures' own syntax: there, 0 opens at the first failure.
		r.put(defaults, keyMaxFailures, r.parse(n, count(1).syntax()))
	case "defaultsuccessthresh":
		r.put(defaults, keySuccessThreshold, r.parse(n, count(1).syntax()))
	case "defaulttimeout":
		r.put(defaults, keyResetTimeout, r.parse(n, timeIn(time.Second, "seconds", 1)))
	default:
		r.refuse(n, "unknown key"+didYouMean(n.rest(), []string{"defaultFailureThresh", "defaultSuccessThresh", "defaultTimeout"}))
	}
}

// timeIn reads a duration that is a bare number of the unit that its key implies.
func timeIn(unit time.Duration, units string, least int) syntax {
	return syntax{fmt.Sprintf("a whole number of %s, at least %d", units, least), func(v *hocon.Value) (any, bool) {
		n, err := v.Int()
		return time.Duration(n) * unit, err == nil && least <= n
	}}
}
