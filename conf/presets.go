package conf

// inJVMDialect is a key that no file can write. It marks the blocks of Lagom's,
// Akka's, Pekko's and blackdoor's files, which keep those libraries' defaults.
const inJVMDialect = " JVM dialect"

// tuningKeys are the trip rules and the keys of recovery. Whoever sets one has
// chosen how the breaker is to trip and recover.
var tuningKeys = []string{
	keyMaxFailures, keyFailureRate, keyMinimumCalls, keySlowCallDuration, keySlowCallRate, keyWindow, keyWindowBuckets, keyShedIsFailure,
	keyResetTimeout, keyBackoff, keyMaxResetTimeout, keyRandomFactor, keyHalfOpenProbes, keyHalfOpenRule, keySuccessThreshold, keyProbeTimeout,
}

// markJVM notes that n is in a JVM dialect, and returns its block.
func (r *reader) markJVM(n node, b block) block {
	if b[inJVMDialect] == nil {
		b[inJVMDialect] = &entry{origin: originOf(n.Value), written: n.path}
	}
	if r.firstJVM == nil {
		r.firstJVM = b[inJVMDialect]
	}
	return b
}

// choosePreset works out preset = auto, and ends the chain with the preset's defaults.
func (r *resolution) choosePreset(defaults *builtIn) {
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
	r.chain = append(r.chain, defaults.presets[preset.value.(Preset)])
	if jvm.entry != nil {
		r.chain = append(r.chain, defaults.presets[jvmDefaults])
	}
	r.chain = append(r.chain, defaults.standard)
}
