package sqltest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/panel"
)

const (
	selectAll = "select id from items order by id"
	slowLimit = 5 * time.Millisecond
)

// script is a careless user: it goes on after any error.
type script struct {
	Database
	t      *testing.T
	db     executor
	random *rand.Rand

	breaker *panel.Breaker // nil for a script with no faults
	hog     *panel.Permit  // holds the only slot
	held    executor       // the latest connection that was taken
	letIn   bool           // no refusal is now allowed

	log    []string
	lastID int
	// stored says whether each write must be stored or must not. One whose fate
	// the user cannot know is left out.
	stored map[int]bool
}

// write is an insert whose transaction is still open.
type write struct {
	id   int
	sure bool // it is stored if the transaction commits
}

func newScript(t *testing.T, d Database, db executor, faults *panel.Breaker, seed uint64) *script {
	return &script{Database: d, t: t, db: db, breaker: faults, random: rand.New(rand.NewPCG(seed, 0)), stored: map[int]bool{}}
}

func (s *script) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *script) pick(texts ...string) string { return texts[s.random.IntN(len(texts))] }

func (s *script) play() *script {
	for range 12 {
		if s.oneIn(2) {
			s.session(s.db)
		} else if conn, release, err := s.db.hold(s.next()); s.note("take a connection", err) == nil {
			s.held = conn
			s.session(conn)
			release()
			s.log = append(s.log, "close the connection")
		}
		s.letIn = false
		s.insertWhileReading()
	}
	s.heal()
	s.breaker = nil
	for range 3 { // The first may meet a connection that a timeout has broken.
		s.insertAlone(s.db)
	}
	if !s.stored[s.lastID] {
		s.t.Error("the database is of no use afterwards")
	}
	s.read(s.db, -1)
	return s
}

// next may bring or end a fault, and returns the context for the next step.
func (s *script) next() context.Context {
	if s.breaker == nil {
		return s.t.Context()
	}
	switch n := s.random.IntN(20); {
	case n == 0:
		s.log = append(s.log, "trip")
		s.breaker.Trip()
	case n == 1 && s.hog == nil:
		s.log = append(s.log, "fill the bulkhead")
		s.hog, _ = s.breaker.Acquire(s.breaker.WithTimeout(s.t.Context(), time.Hour))
	case n == 2: // It may pass before, during or just after the step.
		return s.breaker.WithTimeout(s.t.Context(), time.Duration(1+s.random.IntN(400))*time.Microsecond)
	case n < 7:
		s.heal()
	}
	return s.t.Context()
}

func (s *script) heal() {
	if s.hog != nil {
		s.hog.Done(nil)
		s.hog = nil
	}
	if s.breaker != nil {
		s.breaker.Reset()
	}
}

func refused(err error) bool {
	return errors.Is(err, panel.ErrOpen) || errors.Is(err, panel.ErrBulkheadFull)
}

func (s *script) note(what string, err error) error {
	s.log = append(s.log, fmt.Sprintf("%q: %T %[2]v", what, err))
	if s.letIn && refused(err) {
		s.t.Errorf("work that was let in is refused: %q: %v", what, err)
	}
	return err
}

// exec runs a statement in one of the client's ways. ran is false if it cannot have reached the database.
func (s *script) exec(ctx context.Context, on executor, text string, args ...any) (ran bool, err error) {
	affected, err := on.exec(ctx, s.random, text, args...)
	what := fmt.Sprint(text, args)
	if err == nil && len(args) > 0 {
		what += fmt.Sprint(affected)
	}
	if on == s.held && err == nil {
		s.letIn = true
	}
	return !refused(err) && !errors.As(err, new(unprepared)), s.note(what, err)
}

func (s *script) succeeds(on executor, text string) bool {
	_, err := s.exec(s.next(), on, text)
	return err == nil
}

// session is some work on a DB or a Conn, perhaps under a lock.
func (s *script) session(on executor) {
	if s.lock != "" && (on != s.db || !s.pgxpool) && s.oneIn(3) {
		if !s.succeeds(on, s.lock) {
			return
		}
		defer s.succeeds(on, s.unlock)
	}
	for range 1 + s.random.IntN(3) {
		wasLetIn := s.letIn
		switch n := s.random.IntN(5); {
		case n == 0:
			s.insertAlone(on)
		case n == 1:
			s.other(on)
		case n == 2:
			s.transactionByBegin(on)
		case on != s.db || s.PooledTransactions:
			s.transactionByHand(on)
		}
		s.letIn = wasLetIn || s.letIn && on != s.db
	}
}

func (s *script) transactionByBegin(on executor) {
	tx, end, err := on.begin(s.next(), s.random)
	if s.note("Begin", err) != nil {
		return
	}
	writes := s.transactionBody(tx)
	if ctx := s.next(); s.oneIn(3) {
		_ = s.note("Rollback", end(ctx, false))
		s.undone(writes)
	} else if s.note("Commit", end(ctx, true)) == nil {
		s.committed(writes)
	}
}

func (s *script) transactionByHand(on executor) {
	begin := s.pick(s.begins...)
	if !s.succeeds(on, begin) {
		return
	}
	writes := s.transactionBody(on)
	commit := s.pick("COMMIT", "/* begin */ commit;", "\n\tCoMmIt -- begin")
	if begin == outermostSavepoint {
		commit = s.pick(commit, `release savepoint "Outermost"`)
	}
	if s.oneIn(3) {
		s.succeeds(on, s.pick("ROLLBACK", "-- to\nrollback;"))
		s.undone(writes)
	} else if s.succeeds(on, commit) {
		s.committed(writes)
	}
}

func (s *script) transactionBody(on executor) (writes []write) {
	s.letIn = true
	saved := -1 // how many writes came before the savepoint
	for range s.random.IntN(7) {
		switch n := s.random.IntN(8); {
		case n < 4:
			writes = append(writes, s.insert(on))
		case n == 4:
			s.other(on)
		case saved < 0:
			if s.succeeds(on, "savepoint a") {
				saved = len(writes)
			}
		case n == 5:
			s.succeeds(on, "release savepoint a")
			saved = -1
		case s.succeeds(on, "rollback to savepoint a"):
			s.undone(writes[saved:])
			writes = writes[:saved]
		default:
			for i := saved; i < len(writes); i++ {
				writes[i].sure = false
			}
		}
	}
	return writes
}

func (s *script) committed(writes []write) {
	for _, w := range writes {
		if w.sure {
			s.stored[w.id] = true
		}
	}
}

func (s *script) undone(writes []write) {
	for _, w := range writes {
		s.stored[w.id] = false
	}
}

func (s *script) insert(on executor) write {
	s.lastID++
	var (
		id, ctx = s.lastID, s.next()
		ran     bool
		err     error
	)
	switch n := s.random.IntN(10); {
	case n == 0 && s.breaker != nil:
		ran, err = s.exec(s.breaker.WithTimeout(ctx, slowLimit), on, fmt.Sprintf(s.slowInsert, id))
	case n < 3:
		text := fmt.Sprintf("insert into items values (%d) returning id", id)
		_, err = s.query(ctx, on, text, -1)
		ran = !refused(err)
	case n < 6:
		ran, err = s.exec(ctx, on, fmt.Sprintf("insert into items values (%d)", id))
	default:
		ran, err = s.exec(ctx, on, "insert into items values ("+s.placeholder+")", id)
	}
	if !ran {
		s.stored[id] = false
	}
	return write{id, err == nil}
}

func (s *script) insertAlone(on executor) { s.committed([]write{s.insert(on)}) }

// other reads or makes a mistake. A mistake in a transaction may undo it even
// with the bare driver, so a script that follows its writes makes none.
func (s *script) other(on executor) {
	switch n := s.random.IntN(6); {
	case n == 0 && s.breaker == nil:
		s.succeeds(on, s.pick("selec 1", "insert into items values (0), (0)", "select * from nowhere"))
	case n == 1 && s.breaker == nil:
		_, _ = s.exec(s.next(), on, "delete from items where id = "+s.placeholder, struct{}{})
	default:
		s.read(on, s.random.IntN(4)-1)
	}
}

func (s *script) read(on executor, limit int) { _, _ = s.query(s.next(), on, selectAll, limit) }

func (s *script) query(ctx context.Context, on executor, text string, limit int) (ids []int, err error) {
	rows, err := on.query(ctx, text)
	if err == nil {
		ids, err = readIDs(rows, limit)
	}
	return ids, s.note(fmt.Sprint(text, ids), err)
}

func (s *script) insertWhileReading() {
	if !s.oneIn(3) {
		return
	}
	rows, err := s.db.query(s.next(), selectAll)
	if s.note("open rows", err) == nil {
		rows.Next()
		s.insertAlone(s.db)
		_ = s.note("close rows", rows.Close())
	}
}

// readIDs reads up to limit rows, or with -1 all, and closes them.
func readIDs(rows rows, limit int) (ids []int, err error) {
	for len(ids) != limit && err == nil && rows.Next() {
		var id int
		err = rows.Scan(&id)
		ids = append(ids, id)
	}
	return ids, errors.Join(err, rows.Err(), rows.Close())
}
