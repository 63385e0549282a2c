package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

const (
	// syncLimit bounds one reading of the whole bucket.
	syncLimit = 10 * time.Second
	// errCodeNoReplicas is a single server's answer to a bucket with replicas.
	errCodeNoReplicas jetstream.ErrorCode = 10074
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
	bucket jetstream.KeyValue // nil until opened, and after any error
	readAt revision
	// stored is the bucket's content at readAt. Unreadable records are zero.
	stored map[string]record
}

// revision changes with every write, and when the bucket is emptied or made anew.
type revision struct {
	created       int64
	last, entries uint64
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
	err := s.read()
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
		if r == (record{}) {
			s.link.note(&s.link.storeProblem, "a stored force is malformed or of a later format, and is not obeyed", nil)
			return true
		}
	}
	s.link.storeProblem.Store("")
	return true
}

// open returns the bucket, which it makes if there is none. One that an
// operator has made is used as it is.
func (s *store) open(ctx context.Context) (jetstream.KeyValue, error) {
	js, err := jetstream.New(s.link.conn)
	if err != nil {
		return nil, err
	}
	config := jetstream.KeyValueConfig{
		Bucket: "breakerpanel-" + s.link.settings.token, Description: "Forced circuit breakers",
		Replicas: 3, MaxBytes: 16 << 20,
	}
	bucket, err := js.KeyValue(ctx, config.Bucket)
	if !errors.Is(err, jetstream.ErrBucketNotFound) {
		return bucket, err
	}
	bucket, err = js.CreateKeyValue(ctx, config)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == errCodeNoReplicas {
		config.Replicas = 1
		return js.CreateKeyValue(ctx, config)
	}
	return bucket, err
}

func (s *store) revision() (revision, error) {
	ctx, cancel := context.WithTimeout(s.link.life, networkLimit)
	defer cancel()
	if s.bucket == nil {
		bucket, err := s.open(ctx)
		if err != nil {
			return revision{}, err
		}
		s.bucket = bucket
	}
	status, err := s.bucket.Status(ctx)
	if err != nil {
		return revision{}, err
	}
	info := status.(*jetstream.KeyValueBucketStatus).StreamInfo()
	return revision{info.Created.UnixNano(), info.State.LastSeq, info.State.Msgs}, nil
}

// read adopts the bucket's records, if it has changed.
func (s *store) read() error {
	at, err := s.revision()
	if err != nil || at == s.readAt {
		return err
	}
	ctx, cancel := context.WithTimeout(s.link.life, syncLimit)
	defer cancel()
	entries, err := s.entries(ctx)
	if err != nil {
		return err
	}
	adopt := s.forces.adoptOld
	if s.stored != nil {
		adopt = s.forces.adopt
	}
	s.readAt, s.stored = at, map[string]record{}
	for _, entry := range entries {
		r, err := recordIn(entry)
		if entry.Operation() != jetstream.KeyValuePut { // Deleting a key releases its force.
			if r, err = s.forces.get(entry.Key()), nil; r == (record{}) {
				continue
			}
			r.Action, r.Serial = ops.Release, entry.Created().UnixMicro()
		}
		if s.stored[entry.Key()] = r; err != nil {
			s.link.fleet.drop(err)
		} else {
			adopt(r)
		}
	}
	return nil
}

func (s *store) entries(ctx context.Context) (all []jetstream.KeyValueEntry, err error) {
	watcher, err := s.bucket.WatchAll(ctx)
	if err != nil {
		return nil, err
	}
	// The watch stops with ctx. Its goroutine can end only if it is drained.
	defer func() {
		go func() {
			for range watcher.Updates() {
				continue
			}
		}()
	}()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case entry, open := <-watcher.Updates():
			if !open {
				return nil, errors.New("the connection closed")
			}
			if entry == nil {
				return all, nil
			}
			all = append(all, entry)
		}
	}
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

// restore writes the records that the bucket has lost or never got.
func (s *store) restore() error {
	for _, r := range s.forces.all() {
		if stored, ok := s.stored[r.key()]; !ok || stored.valid() && r.compare(stored) > 0 {
			err := within(s.link.life, networkLimit, func(ctx context.Context) error { return save(ctx, s.bucket, r, false) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// save writes r unless the bucket has a record as new. One that cannot be read
// may come from a later release, so it gives way only to an operator's order.
func save(ctx context.Context, bucket jetstream.KeyValue, r record, ordered bool) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	for {
		entry, err := bucket.Get(ctx, r.key())
		switch {
		case errors.Is(err, jetstream.ErrKeyNotFound):
			_, err = bucket.Create(ctx, r.key(), data)
		case err == nil:
			if stored, unreadable := recordIn(entry); r.compare(stored) <= 0 || unreadable != nil && !ordered {
				return nil
			}
			_, err = bucket.Update(ctx, r.key(), data, entry.Revision())
		}
		if !errors.Is(err, jetstream.ErrKeyExists) && !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return err
		}
	}
}
