package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// maxSending is how many bytes of one document's versions may be on their way
	// to clients before the next version needs room. Two always fit.
	maxSending = 16 << 20
	// roomWait is how long a version waits for room before the slowest readers lose theirs.
	roomWait = time.Second
	// chunkSize is all that a client which has stopped reading holds on to.
	chunkSize = 32 << 10
)

var errTooSlow = errors.New("the client reads too slowly")

// document is an answer whose size grows with the number of breakers, such as
// current without the token. Readers share its versions, and only a few versions
// are in memory however many clients stop reading.
type document struct {
	versions *shared[*version]
	finished chan struct{} // signalled when a download ends

	mu        sync.Mutex // protects downloads, and the version and progress of each
	downloads map[*download]bool
}

type version struct {
	status int
	body   []byte
}

// renderFunc makes a version from data that was read after the given time.
type renderFunc func(after time.Time) reading[*version]

func newDocument(render renderFunc) *document {
	d := &document{finished: make(chan struct{}, 1), downloads: map[*download]bool{}}
	d.versions = newShared(func(after time.Time) reading[*version] {
		if d.makeRoom() {
			after = time.Now() // so that those who came meanwhile can share it
		}
		return render(after)
	})
	return d
}

// byTrust has one document for requests with the token and one for the others,
// so that slow readers without the token cannot use up the memory of those with it.
type byTrust map[bool]*document

func newByTrust(render func(trusted bool) renderFunc) byTrust {
	return byTrust{false: newDocument(render(false)), true: newDocument(render(true))}
}

// makeRoom reports whether it had to wait. It drops a version whose readers have
// taken nothing for roomWait, and the slowest one once it has itself waited as long.
func (d *document) makeRoom() (waited bool) {
	for began := time.Now(); ; {
		slowest, progress := d.slowestIfFull()
		if slowest == nil {
			return waited
		}
		left := roomWait - max(time.Since(progress), time.Since(began))
		if left <= 0 {
			d.drop(slowest)
			continue
		}
		select {
		case <-d.finished:
		case <-time.After(left):
		}
		waited = true
	}
}

// slowestIfFull returns nil if there is room. Otherwise it returns the version whose
// readers have made no progress for the longest, and when they last did.
func (d *document) slowestIfFull() (slowest *version, progress time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	sending, size := map[*version]time.Time{}, 0
	for dl := range d.downloads {
		sending[dl.version] = later(sending[dl.version], dl.progress)
	}
	for v, at := range sending {
		if size += len(v.body); slowest == nil || at.Before(progress) {
			slowest, progress = v, at
		}
	}
	if len(sending) < 2 || size < maxSending {
		return nil, progress
	}
	return slowest, progress
}

func (d *document) drop(v *version) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for dl := range d.downloads {
		if dl.version == v {
			dl.version = nil
			delete(d.downloads, dl)
		}
	}
}

// download is one client's transfer of a version.
type download struct {
	document     *document
	status, size int

	version  *version // nil once dropped
	progress time.Time
}

// open begins a download of a version from after t, which must then be closed.
func (d *document) open(ctx context.Context, t time.Time) (*download, error) {
	r, err := d.versions.after(ctx, t)
	if err != nil {
		return nil, err
	}
	dl := &download{document: d, status: r.value.status, size: len(r.value.body), version: r.value, progress: time.Now()}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.downloads[dl] = true
	return dl, nil
}

// writeTo writes copies, so that a write which is stuck does not keep a dropped
// version in memory. Not every ResponseWriter lets such a write be interrupted.
func (dl *download) writeTo(w io.Writer) error {
	chunk := make([]byte, min(dl.size, chunkSize))
	for sent := 0; sent < dl.size; sent += len(chunk) {
		chunk = chunk[:min(len(chunk), dl.size-sent)]
		if !dl.fill(chunk, sent) {
			return errTooSlow
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (dl *download) fill(chunk []byte, from int) bool {
	dl.document.mu.Lock()
	defer dl.document.mu.Unlock()
	if dl.version == nil {
		return false
	}
	dl.progress = time.Now()
	copy(chunk, dl.version.body[from:])
	return true
}

func (dl *download) close() {
	d := dl.document
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.downloads, dl)
	select {
	case d.finished <- struct{}{}:
	default:
	}
}

// replyWith answers with a version from after t. gzips says whether d is compressed.
func (x exchange) replyWith(d *document, t time.Time, gzips bool) {
	dl, err := d.open(x.r.Context(), t)
	if err != nil {
		// The client may still be there, and would take silence for an empty 200.
		x.fail(http.StatusServiceUnavailable, "Unavailable", err.Error())
		return
	}
	defer dl.close()
	x.w.Header().Set("Content-Length", strconv.Itoa(dl.size)) // so that an answer cut short is an error
	x.labelGzip(gzips)
	x.beginReply(dl.status)
	_ = dl.writeTo(x.w)
}
