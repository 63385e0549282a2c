package conf

import "cmp"

// inJVMDialect is a key that no file can write. It marks the blocks of Lagom's,
// Akka's, Pekko's and blackdoor's files, which keep those libraries' defaults.
const inJVMDialect = " JVM dialect"

// tuningKeys control how a circuit trips and recovers. Setting one makes preset = auto
// choose standard instead of adaptive.
var tuningKeys = []string{
	keyMaxFailures, keyFailureRate, keyMinimumCalls, keySlowCallDuration, keySlowCallRate, keyWindow, keyWindowBuckets, keyShedIsFailure,
	keyResetTimeout, keyBackoff, keyMaxResetTimeout, keyRandomFactor, keyHalfOpenProbes, keyHalfOpenRule, keySuccessThreshold, keyProbeTimeout,
}

// jvmBlock is idBlock for an id that is written in a JVM dialect.
func (r *reader) jvmBlock(n node, id string) block {
	b := r.idBlock(n, id)
	if b[inJVMDialect] == nil {
		b[inJVMDialect] = &entry{origin: originOf(n.Value), written: n.path}
	}
	r.firstJVM = cmp.Or(r.firstJVM, b[inJVMDialect])
	return b
}

// impliedPreset is the preset that follows from n being in that preset's dialect.
func impliedPreset(n node, preset Preset) *entry {
	return &entry{value: preset, origin: originOf(n.Value), written: n.path, note: "implied by that library's keys"}
}

// imply adds e to the implied block of an id or a pool, unless that block already has the key.
func (r *reader) imply(n node, levels map[string]level, name, key string, e *entry) {
	l := levels[name]
	if l.implied == nil {
		r.spend(n, blockCost)
		l.implied = block{}
		levels[name] = l
	}
	l.implied[key] = cmp.Or(l.implied[key], e)
	if preset, ok := e.value.(Preset); ok {
		r.firstImplied[preset] = earlier(r.firstImplied[preset], e)
	}
}

// chooseDefaultPreset decides which defaults apply to ids that no file names.
//
// They get the preset of Hystrix or resilience4j only if every breaker uses that dialect,
// since it would change the defaults of the others. A breaker that adds our own keys to the
// dialect's still counts as using it. They get the defaults of Lagom, Akka, Pekko and
// blackdoor only if no breaker uses our own root.
func (r *reader) chooseDefaultPreset() {
	if r.firstJVM != nil && len(r.nativeIDs) == 0 {
		r.imply(nodeOf(r.firstJVM), r.ids, defaultID, inJVMDialect, r.firstJVM)
	}
	mixed := r.firstJVM != nil || len(r.firstImplied) > 1
	for id := range r.nativeIDs {
		mixed = mixed || r.ids[id].implied == nil
	}
	for _, first := range r.firstImplied {
		if !mixed {
			r.imply(nodeOf(first), r.ids, defaultID, keyPreset, first)
			return
		}
		defaults := r.ids[defaultID]
		if delete(defaults.implied, keyPreset); defaults.files[keyPreset] == nil {
			r.warnings.at(first, "other dialects are present, so ids with no keys of their own in this one do not get its preset; "+
				"set circuit-breaker.default.preset to say which you want")
		}
	}
}

// choosePreset works out preset = auto, and ends the chain with the preset's defaults.
func (r *resolution) choosePreset(defaults *builtIn, beforePreset block) {
	preset, jvm := r.find(keyPreset), r.find(inJVMDialect)
	if preset.entry == nil || preset.is(PresetAuto) {
		preset = choice{&entry{value: PresetAdaptive, origin: origin{name: "adaptive preset"}, note: "no trip rule or key of recovery is set"}, len(r.chain)}
		for _, name := range tuningKeys {
			if c := r.find(name); c.entry != nil && !isAuto(c.value) {
				preset = c.derive(PresetStandard, name+" is set")
				break
			}
		}
		if jvm.entry != nil {
			preset = jvm.derive(PresetStandard, "written in Lagom's, Akka's, Pekko's or blackdoor's dialect")
		}
		r.derived[keyPreset] = preset
	}
	if preset.is(PresetResilience4j) {
		r.chain = append(r.chain, beforePreset)
	}
	r.chain = append(r.chain, defaults.presets[preset.value.(Preset)])
	if jvm.entry != nil {
		r.chain = append(r.chain, defaults.presets[jvmDefaults])
	}
	r.chain = append(r.chain, defaults.standard)
}
