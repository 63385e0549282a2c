package conf

import "cmp"

// inJVMDialect is a key that no file can write. It marks the blocks of Lagom's,
// Akka's, Pekko's and blackdoor's files, which keep those libraries' defaults.
const inJVMDialect = " JVM dialect"

// tuningKeys are the trip rules and the keys of recovery. Whoever sets one has
// chosen how the breaker is to trip and recover.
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

// imply records what follows for a name from the dialect that n is in, unless something already has.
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

// chooseDefaultPreset gives default a dialect's preset only when no breaker is
// written in another dialect, whose own defaults it would change. Our own keys
// may add to a dialect's block without counting as one. Likewise, ids that no
// file names get a JVM dialect's defaults only if none is written in our own.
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
