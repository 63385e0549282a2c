package admin

import (
	"net/http"
	"sync"
)

// shutdowns tells streams that their server is shutting down. The server ends
// no request's context then, and would wait for the streams for ever.
type shutdowns struct {
	mu       sync.Mutex // protects byServer
	byServer map[*http.Server]chan struct{}
}

// of returns a channel that is closed when the request's server shuts down, or
// nil if the request has no server.
func (s *shutdowns) of(r *http.Request) <-chan struct{} {
	server, ok := r.Context().Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	begun := s.byServer[server]
	if begun == nil {
		begun = make(chan struct{})
		s.byServer[server] = begun
		server.RegisterOnShutdown(sync.OnceFunc(func() { close(begun) }))
	}
	return begun
}
