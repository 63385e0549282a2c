package admin

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

// closeTimeout is how long a stream that has ended may take to tell its client.
const closeTimeout = 250 * time.Millisecond

// eventViewer gets server-sent events.
type eventViewer struct {
	exchange
	ctx           context.Context
	before, after string // the text around each frame
	stop          func() bool
	interrupted   chan struct{}
}

// openEvents sends each frame as the data of one event.
func openEvents(ctx context.Context, x exchange, _ func()) (viewer, error) {
	return newEventViewer(ctx, x, "data: ", "\n\n")
}

func newEventViewer(ctx context.Context, x exchange, before, after string) (viewer, error) {
	header, control := x.w.Header(), http.NewResponseController(x.w)
	header.Set("Content-Type", "text/event-stream;charset=UTF-8")
	header.Set("Cache-Control", "no-cache, no-store, max-age=0, must-revalidate")
	header.Set("Pragma", "no-cache")
	header.Set("X-Accel-Buffering", "no") // or nginx holds frames back
	x.allowWriting()
	if err := control.Flush(); err != nil {
		if errors.Is(err, http.ErrNotSupported) { // Otherwise the viewer has gone.
			x.fail(http.StatusInternalServerError, "CannotStream", "a middleware hides the response's Flush; give its writer an Unwrap method")
		}
		return nil, err
	}
	v := &eventViewer{exchange: x, ctx: ctx, before: before, after: after, interrupted: make(chan struct{})}
	v.stop = context.AfterFunc(ctx, func() {
		defer close(v.interrupted)
		_ = control.SetWriteDeadline(time.Now().Add(closeTimeout)) // frees a write that is stuck
	})
	return v, nil
}

func (v *eventViewer) send(frame *download) error {
	// In this order, an interruption is either seen here or overrides the deadline.
	v.allowWriting()
	if err := v.ctx.Err(); err != nil {
		return err
	}
	if _, err := io.WriteString(v.w, v.before); err != nil {
		return err
	}
	if err := frame.writeTo(v.w); err != nil {
		return err
	}
	if _, err := io.WriteString(v.w, v.after); err != nil {
		return err
	}
	return http.NewResponseController(v.w).Flush()
}

// close waits for an interruption, which must not touch the response once the
// handler has returned.
func (v *eventViewer) close() {
	if !v.stop() {
		<-v.interrupted
	}
}

// socketViewer gets a WebSocket text message for each frame.
type socketViewer struct {
	ctx  context.Context
	conn *websocket.Conn
	// hangUp ends the reading, and with it the connection.
	hangUp func()
}

func openSocket(ctx context.Context, x exchange, gone func()) (viewer, error) {
	// The handler has checked the origin, in a way that also works behind a proxy.
	conn, err := websocket.Accept(x.w, x.r, &websocket.AcceptOptions{InsecureSkipVerify: true, Subprotocols: []string{socketProtocol}})
	if err != nil {
		return nil, err
	}
	reading, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	// Reading answers pings and notices a close. Lagom ignores what clients say.
	go func() {
		defer gone()
		for {
			if _, _, err := conn.Read(reading); err != nil {
				return
			}
		}
	}()
	return &socketViewer{ctx, conn, hangUp}, nil
}

func (v *socketViewer) send(frame *download) error {
	ctx, cancel := context.WithTimeout(v.ctx, clientTimeout)
	defer cancel()
	if frame.size <= chunkSize { // Simple clients expect a small message in one piece.
		var whole bytes.Buffer
		if err := frame.writeTo(&whole); err != nil {
			return err
		}
		return v.conn.Write(ctx, websocket.MessageText, whole.Bytes())
	}
	message, err := v.conn.Writer(ctx, websocket.MessageText)
	if err != nil {
		return err
	}
	if err := frame.writeTo(message); err != nil {
		return err // Closing the message would make it look complete.
	}
	return message.Close()
}

func (v *socketViewer) close() {
	defer v.hangUp()
	// Close would wait five seconds for a client that does not answer it.
	defer time.AfterFunc(closeTimeout, v.hangUp).Stop()
	_ = v.conn.Close(websocket.StatusGoingAway, "")
}
