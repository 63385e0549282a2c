package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// NATS serves a watch from any replica of a bucket, even one that has just
// restarted and lacks the latest writes. Only the leader knows what the bucket
// holds, so what a watch delivers counts once it agrees with the leader's account.

var (
	errNoLeader = errors.New("the bucket has no leader")
	errBehind   = errors.New("the replica that was read is silent, or behind the leader")
)

// info returns the leader's description of the bucket.
func (b *bucket) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	status, err := b.kv.Status(ctx)
	if err != nil {
		return nil, err
	}
	return fromLeader(status.(*jetstream.KeyValueBucketStatus).StreamInfo())
}

// fromLeader refuses the answer of any other replica, which gives one when it
// knows of no leader. Each lists the others, so only the leader omits the leader.
func fromLeader(info *jetstream.StreamInfo) (*jetstream.StreamInfo, error) {
	c := info.Cluster
	if c == nil || len(c.Replicas) == 0 {
		return info, nil
	}
	if c.Leader == "" || slices.ContainsFunc(c.Replicas, func(p *jetstream.PeerInfo) bool { return p.Name == c.Leader }) {
		return nil, errNoLeader
	}
	return info, nil
}

// entries returns the latest entry of each key, as of info or later.
func (b *bucket) entries(ctx context.Context, info *jetstream.StreamInfo) (map[string]jetstream.KeyValueEntry, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The watch may be given to a server that has died. The next can have better luck.
	silence := time.AfterFunc(networkLimit, func() { cancel(errBehind) })
	defer silence.Stop()
	watcher, err := b.kv.WatchAll(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { go drain(watcher) }()

	var (
		latest        = map[string]jetstream.KeyValueEntry{}
		last, pending uint64
		kept          *revisions
	)
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case entry, open := <-watcher.Updates():
			if !open {
				return nil, errBehind
			}
			if silence.Reset(networkLimit); entry != nil {
				latest[entry.Key()], last, pending = entry, entry.Revision(), entry.Delta()
			}
		}
		if pending > 0 {
			continue
		}
		if leader := info.State; last > leader.LastSeq || last == leader.LastSeq && uint64(len(latest)) == leader.Msgs {
			return latest, nil
		}
		// The replica is behind, or entries have been purged or have expired.
		if kept == nil {
			if kept, err = b.revisions(ctx, info.Config.Name); err != nil {
				return nil, err
			}
		}
		if last >= kept.newest() {
			maps.DeleteFunc(latest, func(_ string, e jetstream.KeyValueEntry) bool { return kept.lacks(e.Revision()) })
			return latest, nil
		}
	}
}

// drain lets the goroutine of a watch end, which it cannot while it has entries to deliver.
func drain(watcher jetstream.KeyWatcher) {
	for range watcher.Updates() {
		continue
	}
}

// revisions are those that the leader holds: first to last, but for the removed.
type revisions struct {
	first, last uint64
	removed     map[uint64]bool
}

// revisions is asked only when needed, since its answer grows with every order.
func (b *bucket) revisions(ctx context.Context, streamName string) (*revisions, error) {
	stream, err := b.js.Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithDeletedDetails(true))
	if err == nil {
		info, err = fromLeader(info)
	}
	if err != nil {
		return nil, err
	}
	r := &revisions{first: max(info.State.FirstSeq, 1), last: info.State.LastSeq, removed: map[uint64]bool{}}
	for _, revision := range info.State.Deleted {
		r.removed[revision] = true
	}
	return r, nil
}

// lacks reports whether the leader has removed a revision.
func (r *revisions) lacks(revision uint64) bool { return revision < r.first || r.removed[revision] }

// newest returns 0 for an empty bucket.
func (r *revisions) newest() uint64 {
	for revision := r.last; revision >= r.first; revision-- {
		if !r.removed[revision] {
			return revision
		}
	}
	return 0
}
