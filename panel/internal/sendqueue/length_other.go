//go:build !linux

package sendqueue

import "net"

func length(net.Conn) (n int, ok bool) { return 0, false }
