package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	wantedReplicas = 3
	description    = "Forced circuit breakers"
	// descriptionOfPair marks a bucket that was made while the cluster had only
	// two servers, and so tells it from one that an operator has given two replicas.
	descriptionOfPair = description + ", awaiting a third server"

	// conflictPause is the wait before a write that met another is tried again.
	conflictPause = 20 * time.Millisecond

	// errCodeNoReplicas is a single server's answer to a bucket with replicas, and
	// errCodeNoPeers that of a cluster with too few servers.
	errCodeNoReplicas jetstream.ErrorCode = 10074
	errCodeNoPeers    jetstream.ErrorCode = 10005
	// errCodeConflict is how a replicated bucket may report a conflict. The oldest
	// supported nats.go has no name for it.
	errCodeConflict jetstream.ErrorCode = 10164
)

// bucket is the key-value bucket of forces.
type bucket struct {
	js jetstream.JetStream
	kv jetstream.KeyValue
}

// openBucket makes the bucket if there is none. One that an operator has made
// is used as it is.
func (l *link) openBucket(ctx context.Context, replicas int) (*bucket, error) {
	js, err := jetstream.New(l.conn)
	if err != nil {
		return nil, err
	}
	config := jetstream.KeyValueConfig{
		Bucket: "breakerpanel-" + l.settings.token, Description: description, Replicas: replicas, MaxBytes: 16 << 20,
	}
	if replicas < wantedReplicas {
		config.Description = descriptionOfPair
	}
	kv, err := js.KeyValue(ctx, config.Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		if kv, err = js.CreateKeyValue(ctx, config); hasCode(err, errCodeNoReplicas) {
			config.Replicas, config.Description = 1, description
			kv, err = js.CreateKeyValue(ctx, config)
		}
	}
	if err != nil {
		return nil, err
	}
	return &bucket{js, kv}, nil
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == code
}

// grow asks for the third replica, which is refused while there is no server for it.
func (b *bucket) grow(ctx context.Context, config jetstream.StreamConfig) {
	config.Replicas, config.Description = wantedReplicas, description
	_, _ = b.js.UpdateStream(ctx, config)
}

// saveOrder stores an operator's order over whatever the key holds. It returns
// the record as stored, whose serial it raises if the one before was higher.
//
// The read may come from a replica that lags. The write names the revision that
// was read, so the leader then refuses it.
func (b *bucket) saveOrder(ctx context.Context, r record) (record, error) {
	for {
		entry, err := b.kv.Get(ctx, r.key())
		switch {
		case errors.Is(err, jetstream.ErrKeyNotFound):
			_, err = b.kv.Create(ctx, r.key(), r.encode())
		case err == nil:
			stored, _ := recordIn(entry)
			if stored == r { // Another instance has written it.
				return r, nil
			}
			if stored.compare(r) > 0 {
				r.Serial = stored.Serial + 1
			}
			_, err = b.kv.Update(ctx, r.key(), r.encode(), entry.Revision())
		}
		if !isConflict(err) {
			return r, err
		}
		select {
		case <-time.After(conflictPause):
		case <-ctx.Done():
			return r, err
		}
	}
}

// writeBack stores r unless its key has changed since the given revision, which
// is 0 for a key that had no entry.
func (b *bucket) writeBack(ctx context.Context, r record, revision uint64) error {
	if _, err := b.kv.Update(ctx, r.key(), r.encode(), revision); !isConflict(err) {
		return err
	}
	return nil
}

// isConflict reports whether a write failed because another changed the key first.
func isConflict(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) || hasCode(err, errCodeConflict)
}
