package adaptertest

import (
	"context"
	"net"
	"sync"
)

// Listener makes connections in memory, which fake time allows. gRPC's bufconn
// will not do: a read deadline that has been cleared can still strike there.
type Listener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
	made   sync.Map // of net.Conn, the server's ends
}

// Listen returns a new listener.
func Listen() *Listener { return &Listener{conns: make(chan net.Conn), closed: make(chan struct{})} }

// Dial connects to the listener, whatever the address.
func (l *Listener) Dial(ctx context.Context, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		l.made.Store(conn, nil)
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Drop closes every connection that has been made.
func (l *Listener) Drop() {
	for conn := range l.made.Range {
		l.made.Delete(conn)
		conn.(net.Conn).Close()
	}
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr implements net.Listener.
func (*Listener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "pipe"} }
