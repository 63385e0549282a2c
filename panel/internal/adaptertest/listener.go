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
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr implements net.Listener.
func (*Listener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "pipe"} }

// Dropper is a listener whose connections can be dropped.
type Dropper struct {
	net.Listener
	conns sync.Map // of net.Conn
}

// Accept implements net.Listener.
func (d *Dropper) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err == nil {
		d.conns.Store(conn, nil)
	}
	return conn, err
}

// Drop closes every connection that has been made.
func (d *Dropper) Drop() {
	for conn := range d.conns.Range {
		d.conns.Delete(conn)
		conn.(net.Conn).Close()
	}
}
