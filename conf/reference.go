package conf

import (
	_ "embed"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

//go:embed reference.conf
var referenceConf []byte

// jvmDefaults is beside the presets in reference.conf, but cannot be chosen.
const jvmDefaults Preset = "jvm"

// builtIn holds the defaults from reference.conf.
type builtIn struct {
	standard         block
	standardSettings *Settings
	// presets hold what each preset changes.
	presets map[Preset]block
	// threadPool holds the defaults of Hystrix's thread pools.
	threadPool block
	panel      block
}

// readReference reads reference.conf. It also returns the defaults as a tree, for users' substitutions to refer to.
func readReference() (builtIn, *hocon.Value, error) {
	tree, err := hocon.Load(hocon.Text("reference.conf", referenceConf))
	if err != nil {
		return builtIn{}, nil, err
	}
	r := newReader(builtIn{})
	r.readTree(tree)
	presets, _ := locate(nativeRoot) // Each preset is read as if it were a breaker.
	r.descend(presets.with(tree.Get("presets"), nativeRoot))
	b := builtIn{standard: r.ids[defaultID].files, presets: map[Preset]block{}, threadPool: r.pools[defaultID].files, panel: r.panel}
	b.standardSettings = &Settings{}
	b.standard.apply(b.standardSettings)
	relabel(b.standard, "standard preset")
	for _, name := range []Preset{PresetAdaptive, PresetHystrix, PresetResilience4j, jvmDefaults} {
		b.presets[name] = r.ids[string(name)].files
		relabel(b.presets[name], string(name)+" preset")
	}
	relabel(b.presets[jvmDefaults], "standard preset")
	relabel(b.threadPool, "hystrix preset")

	b.presets[jvmDefaults][keyCallTimeout].note = "as in the JVM library whose dialect is used"

	breakers := tree.Get(nativeRoot)
	jvm := hocon.NewObject(tree.Origin(),
		hocon.Field{Path: []string{defaultID}, Value: breakers.Get(defaultID)},
		hocon.Field{Path: []string{defaultID}, Value: tree.Get("presets", string(jvmDefaults))})
	fields := []hocon.Field{
		{Path: []string{nativeRoot}, Value: breakers},
		{Path: []string{"lagom", nativeRoot}, Value: jvm},
		{Path: []string{panelRoot}, Value: tree.Get(panelRoot)},
		{Path: []string{"hystrix"}, Value: tree.Get("hystrix")},
	}
	for _, library := range []string{"akka", "pekko"} {
		fields = append(fields,
			hocon.Field{Path: []string{library, nativeRoot}, Value: jvm},
			hocon.Field{Path: []string{library, nativeRoot, defaultID, akkaWhitelist}, Value: breakers.Get(defaultID, keyWhitelist)})
	}
	return b, hocon.NewObject(tree.Origin(), fields...), r.problems.err()
}

func relabel(b block, label string) {
	for _, e := range b {
		e.origin, e.translated = origin{name: label}, false
	}
}
