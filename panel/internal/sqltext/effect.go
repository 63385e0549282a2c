// Package sqltext reads what SQL text does to a session. Most rules of the SQL
// adapters follow from who holds a connection. The text is read for what that cannot
// tell: that a transaction was begun by hand, or that a statement made straight on
// a pool undoes an earlier one.
package sqltext

import "strings"

// Dialect is as much as we need to know of a database's syntax.
type Dialect uint8

// The dialects.
const (
	Standard Dialect = iota
	MySQL
	SQLite
)

// Transaction is the state of a connection's transaction.
type Transaction struct {
	// savepoint is the name of the one that began it, as SQLite allows, and
	// namesakes counts the later ones of the same name.
	savepoint string
	namesakes int32
	Open      bool
	// implicit says that MySQL's autocommit is off, so any work opens a transaction.
	implicit bool
}

// Effect is what some SQL text does to a session.
type Effect uint8

// The effects, which combine as bits.
const (
	Begins    Effect = 1 << iota
	Commits          // or ends a transaction in another way that keeps its writes
	RollsBack        // the whole transaction
	Unlocks
	Sets  // a setting of the session, or sets one back
	Works // anything else

	// Ends is either way to end a transaction.
	Ends = Commits | RollsBack
)

// Read returns the effects of all the statements in text, and the state in
// which they leave t if they succeed.
func (t Transaction) Read(text string, d Dialect) (Transaction, Effect) {
	var (
		all    Effect
		inBody bool // of a trigger or a procedure, whose END commits nothing
	)
	for w := (words{strings.TrimPrefix(text, "\ufeff"), d}); ; {
		switch first := w.next(); {
		case first == "":
		case inBody:
			inBody = !isOneOf(first, "end") || isOneOf(w.next(), "if", "loop", "while", "case", "repeat")
		case isOneOf(first, "create"):
			all, inBody = all|Works, hasBody(w)
		default:
			e := t.apply(first, w)
			if all |= e; t.implicit && e == Works && !t.Open {
				all |= t.begin()
			}
		}
		if !w.nextStatement() {
			return t, all
		}
	}
}

// apply changes t as the statement does whose first word has been read from w.
func (t *Transaction) apply(first string, w words) Effect {
	var lower [len("savepoint")]byte
	if len(first) > len(lower) {
		return Works
	}
	for i := range len(first) {
		lower[i] = first[i] | 0x20
	}
	switch string(lower[:len(first)]) {
	case "select", "do", "call":
		return effectOfFunctions(w.rest)
	case "begin": // It can also begin a block of procedural code.
		if isOneOf(w.next(), "", "transaction", "tran", "work", "deferred", "immediate", "exclusive", "isolation", "read", "deferrable") {
			return t.begin()
		}
	case "start":
		if isOneOf(w.next(), "transaction") {
			return t.begin()
		}
	case "commit":
		return t.end(Commits, w)
	case "end":
		if isOneOf(w.next(), "", "transaction", "work", "and") {
			return t.end(Commits, w)
		}
	case "rollback", "abort":
		return t.end(RollsBack, w)
	case "prepare":
		if isOneOf(w.next(), "transaction") {
			return t.end(Commits, w)
		}
	case "xa":
		if second := w.next(); isOneOf(second, "start", "begin") {
			return t.begin()
		} else if isOneOf(second, "commit", "rollback") {
			return t.apply(second, words{})
		}
	case "savepoint":
		return t.mark(savepointName(w), w.dialect)
	case "release":
		return t.release(savepointName(w))
	case "unlock":
		return Unlocks
	case "set":
		return t.set(w)
	case "reset", "discard", "pragma", "use", "attach", "detach":
		return Sets
	}
	return Works
}

func (t *Transaction) begin() Effect {
	t.Open = true
	return Begins
}

func (t *Transaction) end(how Effect, w words) Effect {
	for previous, word := "", w.next(); word != ""; previous, word = word, w.next() {
		switch {
		case isOneOf(word, "to"): // a savepoint
			return Works
		case isOneOf(word, "chain") && isOneOf(previous, "and"):
			return how | t.begin()
		}
	}
	t.End()
	return how
}

// End notes that the transaction is over.
func (t *Transaction) End() { *t = Transaction{implicit: t.implicit} }

func (t *Transaction) set(w words) Effect {
	for word := w.next(); word != ""; word = w.next() {
		if w.dialect != MySQL || !isOneOf(word, "autocommit") {
			continue
		}
		wasImplicit := t.implicit
		if t.implicit = isOneOf(w.next(), "0", "off", "false"); t.implicit {
			return t.begin()
		} else if wasImplicit {
			return t.end(Commits, words{})
		}
	}
	return Sets
}

func (t *Transaction) mark(name string, d Dialect) Effect {
	if !t.Open && d != MySQL {
		t.savepoint = name
		return t.begin()
	}
	if strings.EqualFold(name, t.savepoint) {
		t.namesakes++
	}
	return Works
}

func (t *Transaction) release(name string) Effect {
	if t.savepoint == "" || !strings.EqualFold(name, t.savepoint) {
		return Works
	}
	if t.namesakes--; t.namesakes >= 0 {
		return Works
	}
	return t.end(Commits, words{})
}

func savepointName(w words) string {
	name := w.next()
	if isOneOf(name, "savepoint") {
		name = w.next()
	}
	return strings.Trim(name, "'\"`[]")
}

// hasBody reports whether a CREATE has statements inside it.
func hasBody(w words) (found bool) {
	isRoutine := false
	for word := w.next(); word != ""; word = w.next() {
		isRoutine = isRoutine || isOneOf(word, "trigger", "procedure", "function", "event")
		found = found || isRoutine && isOneOf(word, "begin")
	}
	return found
}

// effectOfFunctions looks at the name before each bracket.
func effectOfFunctions(text string) Effect {
	for {
		before, after, found := strings.Cut(text, "(")
		if !found {
			return Works
		}
		before = strings.TrimRight(before, " ")
		start := len(before)
		for start > 0 && isLetter(before[start-1]) {
			start--
		}
		switch name := before[start:]; {
		case isOneOf(name, "pg_advisory_unlock", "pg_advisory_unlock_shared", "pg_advisory_unlock_all", "release_lock", "release_all_locks"):
			return Unlocks
		case isOneOf(name, "set_config"):
			return Sets
		}
		text = after
	}
}
