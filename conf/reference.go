package conf

import (
	_ "embed"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

//go:embed reference.conf
var referenceConf []byte

// builtIn is reference.conf, read.
type builtIn struct {
	standard, hystrix                 block
	standardSettings, hystrixSettings *Settings
	// threadPool is what a pool is sized from in Hystrix's way.
	threadPool block
	panel      block
}

// readReference also returns the tree that users' substitutions see.
func readReference() (builtIn, *hocon.Value, error) {
	tree, err := hocon.Load(hocon.Text("reference.conf", referenceConf))
	if err != nil {
		return builtIn{}, nil, err
	}
	const hystrixID = "hystrix"
	r := newReader(builtIn{})
	r.search(tree, "")
	r.descend(node{Value: tree.Get("presets"), path: "presets", rootLength: len("presets")}, (*reader).readSetting)
	b := builtIn{standard: r.ids[defaultID].files, hystrix: r.ids[hystrixID].files, threadPool: r.pools[defaultID].files, panel: r.panel}
	b.standardSettings = &Settings{}
	b.standard.apply(b.standardSettings)
	b.hystrixSettings = new(*b.standardSettings)
	b.hystrix.apply(b.hystrixSettings)
	relabel(b.standard, "standard preset")
	relabel(b.hystrix, "hystrix preset")
	relabel(b.threadPool, "hystrix preset")

	breakers := tree.Get(nativeRoot)
	fallback := hocon.NewObject(tree.Origin(),
		hocon.Field{Path: []string{nativeRoot}, Value: breakers},
		hocon.Field{Path: []string{"lagom", nativeRoot}, Value: breakers},
		hocon.Field{Path: []string{"akka", nativeRoot}, Value: breakers},
		hocon.Field{Path: []string{"pekko", nativeRoot}, Value: breakers},
		hocon.Field{Path: []string{"akka", nativeRoot, defaultID, akkaWhitelist}, Value: breakers.Get(defaultID, keyWhitelist)},
		hocon.Field{Path: []string{"pekko", nativeRoot, defaultID, akkaWhitelist}, Value: breakers.Get(defaultID, keyWhitelist)},
		hocon.Field{Path: []string{panelRoot}, Value: tree.Get(panelRoot)},
		hocon.Field{Path: []string{"hystrix"}, Value: tree.Get("hystrix")})
	return b, fallback, r.problems.err()
}

func relabel(b block, label string) {
	for _, e := range b {
		e.origin = origin{name: label}
	}
}
