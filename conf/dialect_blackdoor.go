package conf

import "time"

// blackdoor is the dialect of blackdoor/breaker, which has only defaults.
var blackdoor = dialect{sections: []*section{{
	path: "black.door.breaker",
	keys: newTable(
		// This is not max-failures' own syntax: there, 0 opens at the first failure.
		property{name: "defaultFailureThresh", key: keyMaxFailures, syntax: count(1).syntax()},
		property{name: "defaultSuccessThresh", key: keySuccessThreshold, syntax: count(1).syntax()},
		property{name: "defaultTimeout", key: keyResetTimeout, syntax: timeIn(time.Second, "seconds", 1)},
	),
	block: func(r *reader, n node, _ string) block { return r.jvmBlock(n, defaultID) },
}}}
