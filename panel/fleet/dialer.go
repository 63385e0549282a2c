package fleet

import (
	"context"
	"net"
)

// dialer makes connections that can be broken from outside. The client holds
// its lock while it dials and shakes hands, so closing it would wait for those.
type dialer struct {
	connCtx context.Context
	release func() bool // of the previous connection; the client has one at a time
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: networkLimit}).DialContext(d.connCtx, network, address)
	if err != nil {
		return nil, err
	}
	if d.release != nil {
		d.release()
	}
	d.release = context.AfterFunc(d.connCtx, func() { conn.Close() })
	return conn, nil
}
