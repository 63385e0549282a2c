package fleet

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const (
	// syncLimit bounds one reading of the whole bucket.
	syncLimit = 10 * time.Second
	// thirdServerWait is how long a cluster may have just two servers before the
	// bucket is made on those, and then how often it asks for a third replica.
	thirdServerWait = 5 * time.Second

	notRead = "the stored forces have not been read yet"
)

// store keeps the forces that the instance holds and the bucket in step.
//
// It keeps no watch open, since one falls silent when its server restarts or
// its bucket is lost. Commands bring news at once, and a regular look at the
// bucket's revision finds whatever they missed.
type store struct {
	link      *link
	forces    *forces
	connected signal

	// These belong to run.
	bucket *bucket // nil until opened, and after any error
	readAt revision
	// stored is the bucket's content at readAt, by key.
	stored map[string]storedRecord
	// shortSince is when the cluster began to refuse three replicas, if it does,
	// and askedToGrow when it was last asked to add the third.
	shortSince, askedToGrow time.Time
}

// revision changes with every write, and when the bucket is emptied or made anew.
type revision struct {
	created       int64
	last, entries uint64
}

type storedRecord struct {
	record
	revision   uint64
	unreadable bool
}

func newStore(l *link) *store { return &store{link: l, forces: l.fleet.forces, connected: newSignal()} }

func (s *store) run() {
	due := time.NewTimer(tick)
	defer due.Stop()
	for {
		select {
		case <-s.link.life.Done():
			return
		case <-s.connected:
		case <-due.C:
		}
		wait := heartbeat(s.link.roster.size(time.Now()))
		if s.link.up.Load() && s.sync() {
			wait *= 2
		}
		due.Reset(wait/2 + rand.N(wait/2))
	}
}

func (s *store) sync() (ok bool) {
	err := within(s.link.life, syncLimit, s.read)
	if err == nil {
		s.link.fleet.catchUp()
		err = s.restore()
	}
	if err != nil {
		if s.bucket = nil; s.link.life.Err() == nil && s.link.up.Load() {
			s.link.note(&s.link.storeProblem, "the JetStream bucket of forces is not available", err)
		}
		return false
	}
	for _, r := range s.stored {
		if r.unreadable {
			s.link.note(&s.link.storeProblem, "a stored force is malformed or of a later format, and is not obeyed", nil)
			return true
		}
	}
	s.link.storeProblem.Store("")
	return true
}

func (s *store) open(ctx context.Context) (err error) {
	s.bucket, err = s.link.openBucket(ctx, wantedReplicas)
	switch {
	case !hasCode(err, errCodeNoPeers):
		s.shortSince = time.Time{}
	case s.shortSince.IsZero():
		s.shortSince = time.Now()
	case time.Since(s.shortSince) > thirdServerWait:
		s.bucket, err = s.link.openBucket(ctx, wantedReplicas-1)
	}
	return err
}

func (s *store) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, networkLimit)
	defer cancel()
	if s.bucket == nil {
		if err := s.open(ctx); err != nil {
			return nil, err
		}
	}
	info, err := s.bucket.info(ctx)
	if err == nil && info.Config.Description == descriptionOfPair && time.Since(s.askedToGrow) > thirdServerWait {
		s.askedToGrow = time.Now()
		s.bucket.grow(ctx, info.Config)
	}
	return info, err
}

// read adopts the bucket's records, if it has changed.
func (s *store) read(ctx context.Context) error {
	info, err := s.info(ctx)
	if err != nil {
		return err
	}
	at := revision{info.Created.UnixNano(), info.State.LastSeq, info.State.Msgs}
	if at == s.readAt {
		return nil
	}
	entries, err := s.bucket.entries(ctx, info)
	if err != nil {
		return err
	}
	adopt := s.forces.adoptOld
	if s.stored != nil {
		adopt = s.forces.adopt
	}
	stored := make(map[string]storedRecord, len(entries))
	for key, entry := range entries {
		r, err := s.meaningOf(entry)
		stored[key] = storedRecord{record: r, revision: entry.Revision(), unreadable: err != nil}
		if err != nil {
			s.link.fleet.drop(err)
		} else if r != (record{}) {
			adopt(r)
		}
	}
	s.readAt, s.stored = at, stored
	return nil
}

// meaningOf returns an entry's record. A deleted key means the release of what
// this instance holds under it, if it holds anything.
func (s *store) meaningOf(entry jetstream.KeyValueEntry) (record, error) {
	if entry.Operation() == jetstream.KeyValuePut {
		return recordIn(entry)
	}
	held := s.forces.get(entry.Key())
	if held == (record{}) {
		return held, nil
	}
	release := held
	release.Action, release.Serial = ops.Release, entry.Created().UnixMicro()
	// The deletion came after a force that was read here, whatever the clocks say.
	if held.Action != ops.Release && s.stored[entry.Key()].record == held {
		release.Serial = max(release.Serial, held.Serial+1)
	}
	return release, nil
}

// restore writes the records that the bucket has lost or never got. One that
// cannot be read may come from a later release, and is left in place.
func (s *store) restore() error {
	for _, r := range s.forces.all() {
		if stored := s.stored[r.key()]; !stored.unreadable && r.compare(stored.record) > 0 {
			err := within(s.link.life, networkLimit, func(ctx context.Context) error { return s.bucket.writeBack(ctx, r, stored.revision) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}
