package main

import (
	"net"
	"os"
	"os/exec"
	"testing"
)

// startServer starts a command that inherits listening sockets, and returns their addresses.
func startServer(t *testing.T, server *exec.Cmd, sockets int) (_ *os.Process, addresses []string) {
	for range sockets {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		socket, err := listener.File()
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		server.ExtraFiles, addresses = append(server.ExtraFiles, socket), append(addresses, listener.Addr().String())
	}
	server.Stderr = os.Stderr
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	return server.Process, addresses
}

// inheritedListener is the server's side of startServer.
func inheritedListener(t *testing.T, i uintptr) net.Listener {
	listener, err := net.FileListener(os.NewFile(3+i, "socket"))
	if err != nil {
		t.Fatal(err)
	}
	return listener
}
