package conf

import (
	"fmt"
	"strings"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
	"github.com/breakerpanel/breakerpanel/conf/internal/quota"
)

const (
	// maxIDLength bounds the ids that files and code may name, and with that the
	// work of looking up an id of any length.
	maxIDLength = 1024
	// maxPathLength leaves room for the longest root and key around an id.
	maxPathLength = maxIDLength + 128
	// maxRootLength bounds the dashes that a relaxed spelling may add to a root.
	maxRootLength = 48
	// maxListLength is small because every breaker that inherits a list gets a copy.
	maxListLength = 200
	// maxSettingsMiB bounds a Config. A reload holds two, beside the tree that it reads.
	maxSettingsMiB = 40
)

// What things count towards maxSettingsMiB besides their keys and text, in bytes.
const (
	blockCost = 352
	entryCost = 160
	itemCost  = 48
	// slotCost is for an entry that one more block holds.
	slotCost = 32
	// nameCost is for each different name of an error, which a panel may have to report as unknown.
	nameCost = 256
	// groupCost bounds the time that ids take to inherit through the groups around them.
	groupCost = 128
)

// spend counts bytes towards maxSettingsMiB, and reports whether reading may go on.
func (r *reader) spend(n node, bytes int) bool {
	if err := r.memory.Spend(bytes); err != nil && !r.full {
		r.full = true
		r.reportError(n, err.Error())
	}
	return !r.full
}

// admit checks the value v of a setting against the limits before it is parsed, and reports whether it fits.
func (r *reader) admit(n node, v *hocon.Value) bool {
	commas := strings.Count(v.Text(), ",")
	if max(v.Len(), commas+1) > maxListLength {
		r.reportError(n, fmt.Sprintf("%v: more than %d items in a list", hocon.ErrLimit, maxListLength))
		return false
	}
	cost := entryCost + len(n.path) + len(v.Text()) + itemCost*(v.Len()+commas)
	cost += quota.Number(strings.TrimLeftFunc(v.Text(), func(c rune) bool { return c <= ' ' || c > '~' }))
	for _, item := range v.Items() {
		cost += len(item.Text())
	}
	return r.spend(n, cost)
}

// admitNames counts each new name in a list of errors towards the memory limit.
func (r *reader) admitNames(n node, names []string) {
	for _, name := range names {
		if !r.errorNames[name] {
			r.errorNames[name] = true
			r.spend(n, nameCost+len(n.path)+6*len(name))
		}
	}
}
