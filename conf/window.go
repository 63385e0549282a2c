package conf

import (
	"fmt"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

// maxWindowCalls bounds the memory that one window can ask for.
const maxWindowCalls = 1_000_000

// A callCount is the value of window when that is not a time.Duration.
type callCount int

func (n callCount) String() string { return fmt.Sprintf("%d calls", int(n)) }

// windowKey is the one key that has two fields.
func windowKey() *key {
	valid := func(value any) bool {
		n, counted := value.(callCount)
		return counted && 1 <= n && n <= maxWindowCalls || !counted && value.(time.Duration) > 0
	}
	return &key{
		name: keyWindow, valid: valid,
		syntax: syntax{fmt.Sprintf("a duration above zero, such as 10s, or up to %d calls, such as 100 calls", maxWindowCalls), func(v *hocon.Value) (any, bool) {
			if digits, counted := strings.CutSuffix(strings.TrimSuffix(word(v), "s"), "call"); counted {
				n, err := hocon.NewString(v.Origin(), digits).Int()
				return callCount(n), err == nil && valid(callCount(n))
			}
			d, err := v.Duration()
			return d, err == nil && valid(d)
		}},
		get: func(s *Settings) any {
			if s.WindowCalls != 0 {
				return callCount(s.WindowCalls)
			}
			return s.Window
		},
		set: func(s *Settings, value any) {
			n, counted := value.(callCount)
			if s.WindowCalls = int(n); !counted {
				s.Window = value.(time.Duration)
			}
		},
		show: func(value any) any { return fmt.Sprint(value) },
		vary: func(s *Settings) { s.WindowCalls++ },
	}
}

// windowTime finds code that assigns Window alone, which makes it a window of time.
var windowTime = newKey(keyWindow, duration(), func(s *Settings) *time.Duration { return &s.Window })

// fitMinimumToWindow caps minimum-calls at the size of a window of calls, which could never hold more.
func (r *resolution) fitMinimumToWindow() {
	window, minimum := r.get(keyWindow), r.get(keyMinimumCalls)
	if n, counted := window.value.(callCount); counted && int(n) < minimum.value.(int) {
		r.derived[keyMinimumCalls] = window.derive(int(n), "all that the window holds")
	}
}
