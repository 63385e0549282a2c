package conf

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

const (
	nativeRoot = "circuit-breaker"
	panelRoot  = "breaker-panel"
	// akkaWhitelist is Akka's name for keyWhitelist.
	akkaWhitelist = "exception-allowlist"
)

// native is this library's own dialect.
var native = dialect{shell: true, sections: []*section{
	{path: nativeRoot, keys: breakerKeys, example: defaultID, block: (*reader).nativeBlock, amend: (*reader).warnIfNoUnit},
	{path: panelRoot + ".pools", keys: poolTable, example: defaultID, block: (*reader).poolBlock},
	{path: panelRoot, keys: panelKeys, block: func(r *reader, _ node, _ string) block { return r.panel }},
}}

// lagom is the dialect of Lagom, Akka and Pekko, whose keys are among our own.
var lagom = dialect{sections: []*section{jvmSection("lagom"), jvmSection("akka", "telemetry"), jvmSection("pekko", "telemetry")}}

func jvmSection(library string, unrelated ...string) *section {
	return &section{
		path: library + "." + nativeRoot, keys: breakerKeys, example: defaultID, unrelated: unrelated,
		block: (*reader).jvmBlock, amend: (*reader).warnIfNoUnit,
	}
}

var (
	breakerKeys = newTable(append(ownProperties(keyNames()...), ownKey(akkaWhitelist, keyWhitelist))...)
	poolTable   = newTable(ownProperties(poolKeys[:]...)...)
	panelKeys   = newTable(
		property{name: "max-breakers", syntax: orOff(count(1)).syntax()},
		property{name: "fleet.url", secret: true, syntax: syntax{"a string or a list", func(v *hocon.Value) (any, bool) {
			servers, err := v.Strings()
			return strings.Join(servers, ","), err == nil
		}}},
		fleetProperty("name"), fleetProperty("instance"), fleetProperty("user"), fleetProperty("password"), fleetProperty("token"),
		fleetProperty("credentials-file"), fleetProperty("nkey-file"),
		fleetProperty("tls.ca-file"), fleetProperty("tls.cert-file"), fleetProperty("tls.key-file"),
	)
)

func ownProperties(names ...string) (properties []property) {
	for _, name := range names {
		properties = append(properties, ownKey(name, name))
	}
	return properties
}

func fleetProperty(name string) property {
	return property{name: "fleet." + name, secret: true, syntax: syntax{"a string", func(v *hocon.Value) (any, bool) { return v.Text(), isScalar(v) }}}
}

// nativeName lets a file in Pascal case write default as Default.
func nativeName(n node, name string) string {
	if unicode.IsUpper(rune(n.path[0])) && strings.EqualFold(name, defaultID) {
		return defaultID
	}
	return name
}

func (r *reader) nativeBlock(n node, id string) block {
	id = nativeName(n, id)
	r.nativeIDs[id] = true
	return r.idBlock(n, id)
}

func (r *reader) poolBlock(n node, name string) block {
	return r.blockOf(n, r.pools, nativeName(n, name))
}

func (r *reader) warnIfNoUnit(_ string, p *property, e *entry) string {
	if e.unitless && e.value != time.Duration(0) {
		r.warnings.at(e, fmt.Sprintf("has no unit, so it is milliseconds: %v", e.value))
	}
	return p.key
}
