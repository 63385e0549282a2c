package fleet

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const (
	// formatVersion is in every message and record. New fields do not raise it;
	// only a change that earlier releases would misread does.
	formatVersion = 1

	maxMessage = 256 << 10
	maxName    = 256
	// maxID keeps an encoded key well within NATS's line of 4,096 bytes.
	maxID = 1024
	// envelope is room for all of a message but its lists, with a name of
	// nothing but escapes.
	envelope = 6*maxName + 512

	maxLifetime = 10 * time.Minute
)

var (
	errOversized = errors.New("it is too large")
	errMalformed = errors.New("it is malformed")
	errLater     = errors.New("it has a later format version")
)

// decode reads a message or a record.
func decode[M interface{ valid() bool }](data []byte) (M, error) {
	var m M
	if len(data) > maxMessage {
		return m, errOversized
	}
	err := json.Unmarshal(data, &m)
	if err == nil && m.valid() {
		return m, nil
	}
	var head struct{ Version int }
	if json.Unmarshal(data, &head) == nil && head.Version > formatVersion {
		return m, errLater
	}
	return m, errMalformed
}

// header begins every message.
type header struct {
	Version int `json:"version"`
	// From is drawn afresh by each process, so equal names confuse nobody.
	From string `json:"from"`
	Name string `json:"name"`
}

func (h header) valid() bool {
	return h.Version == formatVersion && h.From != "" && len(h.From) <= maxName && len(h.Name) <= maxName
}

// report is all that an instance has to say about trips. Each replaces the one
// before, so a lost one does no lasting harm. Ids are written by idtext.
type report struct {
	header
	// Clock is the sender's uptime. No message holds a time of day.
	Clock time.Duration `json:"clock"`
	// Lifetime is how long the report holds. It is 0 when the sender leaves.
	Lifetime time.Duration `json:"lifetime"`
	// Seat is the same for an instance and the one that restarts in its place.
	Seat string `json:"seat,omitempty"`
	// Members counts the instances that the sender hears, and itself.
	Members int `json:"members"`
	// Votes has the breakers that are open on the sender's own evidence, each
	// with the Clock at which the first of that evidence came.
	Votes map[string]time.Duration `json:"votes,omitempty"`
	// Unused has the breakers that others vote on and the sender does not use.
	Unused []string `json:"unused,omitempty"`
}

func (r report) valid() bool {
	return r.header.valid() && r.Clock > 0 && r.Lifetime >= 0 && r.Lifetime <= maxLifetime && r.Members > 0
}

// command is an act of control. Each instance confirms it with an answer.
type command struct {
	header
	ID     string     `json:"id"`
	Action ops.Action `json:"action"`
	// Serial is that of the record, for the actions that are stored.
	Serial int64 `json:"serial,omitempty"`
}

func (c command) record() record {
	return record{Version: formatVersion, ID: c.ID, Action: c.Action, Serial: c.Serial}
}

func (c command) valid() bool {
	if isStored(c.Action) {
		return c.header.valid() && c.record().valid()
	}
	return c.header.valid() && act.Valid(c.Action) && shareable(idtext.Decode(c.ID))
}

// answer is one of the parts in which an instance answers a question.
type answer struct {
	header
	// Parts is how many there are in all.
	Parts         int           `json:"parts"`
	Breakers      []ops.Summary `json:"breakers,omitempty"`
	ReloadRefused bool          `json:"reloadRefused,omitempty"`
	// Detail is a piece of the JSON of an ops.Detail.
	Detail []byte `json:"detail,omitempty"`
	// OverruledBy is the serial of the record for which a command was not obeyed.
	OverruledBy int64 `json:"overruledBy,omitempty"`
}

func (a answer) valid() bool { return a.header.valid() && a.Parts > 0 && a.OverruledBy <= maxSerial }

func shareable(id string) bool { return len(id) <= maxID }
