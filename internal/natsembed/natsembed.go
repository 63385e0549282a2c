// Package natsembed runs a NATS server with JetStream inside the process, for
// the demo and for tests. No package that users import links it.
package natsembed

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const startLimit = 30 * time.Second

// Server is a running NATS server.
type Server struct{ server *server.Server }

// Start listens on addr, a host and port, and keeps JetStream's files under
// storeDir. Port 0 picks a free one. The server asks for no credentials, so an
// address without a host means loopback.
func Start(addr, storeDir string) (*Server, error) {
	at, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("NATS server: %w", err)
	}
	if storeDir == "" { // NATS would pick one that all servers of the machine share.
		return nil, errors.New("NATS server: it needs a folder for its store")
	}
	options := &server.Options{Host: "127.0.0.1", Port: at.Port, JetStream: true, StoreDir: storeDir}
	if at.IP != nil {
		options.Host = at.IP.String()
	}
	if at.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	return StartWith(options)
}

// StartWith starts a server with any options, such as a cluster's or TLS.
func StartWith(options *server.Options) (*Server, error) {
	options.NoSigs = true
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("NATS server: %w", err)
	}
	// The server reports a busy port or a bad store only to its logger.
	fatal := make(fatalErrors, 1)
	s.SetLogger(fatal, false, false)
	s.Start()
	running := &Server{s}
	for began := time.Now(); time.Since(began) < startLimit; {
		ready := s.ReadyForConnections(10 * time.Millisecond)
		select {
		case err := <-fatal:
			running.Close()
			return nil, fmt.Errorf("NATS server: %w", err)
		default:
		}
		if ready {
			return running, nil
		}
	}
	running.Close()
	return nil, fmt.Errorf("NATS server: not ready after %v", startLimit)
}

// URL is what clients connect to.
func (s *Server) URL() string { return s.server.ClientURL() }

// Close stops the server and waits for that. It may be called again.
func (s *Server) Close() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// fatalErrors is a logger that keeps the first fatal error, and nothing else.
type fatalErrors chan error

func (c fatalErrors) Fatalf(format string, args ...any) {
	select {
	case c <- fmt.Errorf(format, args...):
	default:
	}
}

func (fatalErrors) Errorf(string, ...any)  {}
func (fatalErrors) Warnf(string, ...any)   {}
func (fatalErrors) Noticef(string, ...any) {}
func (fatalErrors) Debugf(string, ...any)  {}
func (fatalErrors) Tracef(string, ...any)  {}
