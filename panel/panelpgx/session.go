package panelpgx

import (
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/breakerpanel/breakerpanel/panel/adapter"
)

// session is a connection from when it leaves the pool until it goes back: for one
// statement, one transaction or one Conn. It is used on one goroutine at a time.
type session struct {
	conn *pgxpool.Conn // nil before and after
	// probe is a Begin that is a probe whose verdict is still to come, or nil.
	probe    *adapter.Call
	answered bool // the server has answered on it
	aborted  bool // our timeout has cost it its connection
}

// pooledKey marks, in its custom data, a connection that has been back in the pool.
const pooledKey = "breakerpanel.pooled"

func (s *session) release() {
	if s.conn != nil {
		if data := s.conn.Conn().PgConn().CustomData(); data[pooledKey] == nil {
			data[pooledKey] = true
		}
		s.conn.Release()
		s.conn = nil
	}
}

func (s *session) isClosed() bool { return s.conn == nil || s.conn.Conn().IsClosed() }
