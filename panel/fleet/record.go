package fleet

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// maxSerial is the largest whole number that every reader of JSON keeps exact.
const maxSerial = 1 << 53

// record is the fleet's latest force or release of one breaker. A release is a record
// too, so that nobody who missed it can bring the force back.
type record struct {
	Version int `json:"version"`
	// ID is written by idtext.
	ID     string     `json:"id"`
	Action ops.Action `json:"action"`
	// Serial is higher than that of any record which its writer knew. It is at
	// least the time in microseconds, so it also rises across a lost store.
	Serial int64 `json:"serial"`
}

func isStored(a ops.Action) bool {
	return a == ops.ForceOpen || a == ops.ForceClosed || a == ops.Release
}

func (r record) valid() bool {
	return r.Version == formatVersion && isStored(r.Action) && r.Serial > 0 && r.Serial <= maxSerial &&
		shareable(idtext.Decode(r.ID))
}

// key has a prefix because an id may be empty.
func (r record) key() string {
	return "id-" + base64.RawURLEncoding.EncodeToString([]byte(idtext.Decode(r.ID)))
}

// compare orders the records of one breaker the same way on every instance.
func (r record) compare(other record) int {
	return cmp.Or(cmp.Compare(r.Serial, other.Serial), cmp.Compare(r.Action, other.Action))
}

func (r record) encode() []byte {
	data, _ := json.Marshal(r) // Strings and numbers always encode.
	return data
}

// recordIn returns the zero record with any error.
func recordIn(entry jetstream.KeyValueEntry) (record, error) {
	r, err := decode[record](entry.Value())
	if err == nil && r.key() != entry.Key() {
		err = errMalformed
	}
	if err != nil {
		return record{}, err
	}
	return r, nil
}
