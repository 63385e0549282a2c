// Package fleet joins the instances of a service through NATS, so that they
// share trips, obey one act of control and appear in one view.
//
//	f, err := fleet.Join(p)
//	…
//	defer f.Close()
//	status := admin.Handler(p, admin.WithFleet(f), admin.WithToken(token))
//
// Every breaker still decides locally, and no call runs any code of this
// package. While NATS is away the instance acts alone; it catches up by itself.
//
// A breaker opens everywhere when fleet-quorum of the instances that use it,
// and at least two, have it open on their own evidence. Forces are kept in a
// JetStream key-value bucket, so instances that start later obey them.
// docs/fleet.md says what holds under each fault.
package fleet
