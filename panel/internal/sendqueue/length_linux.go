package sendqueue

import (
	"net"
	"syscall"
	"unsafe"
)

// length is the number of bytes that the peer has yet to acknowledge.
func length(conn net.Conn) (n int, ok bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0, false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, false
	}
	var (
		queued int32
		errno  syscall.Errno
	)
	err = raw.Control(func(fd uintptr) {
		_, _, errno = syscall.Syscall(syscall.SYS_IOCTL, fd, syscall.TIOCOUTQ, uintptr(unsafe.Pointer(&queued)))
	})
	return int(queued), err == nil && errno == 0
}
