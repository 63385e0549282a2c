package panelsql

import "strings"

// Most rules here follow from who holds a connection. The text of a statement
// is read for what that cannot tell: that a transaction was begun by hand, or that
// a statement made straight on the DB undoes an earlier one.

// transaction is the state of a connection's transaction.
type transaction struct {
	// savepoint is the name of the one that began it, as SQLite allows, and
	// namesakes counts the later ones of the same name.
	savepoint string
	namesakes int32
	open      bool
	// implicit says that MySQL's autocommit is off, so any work opens a transaction.
	implicit bool
}

// effect is what some SQL text does to a session.
type effect uint8

const (
	begins    effect = 1 << iota
	commits          // or ends a transaction in another way that keeps its writes
	rollsBack        // the whole transaction
	unlocks
	sets  // a setting of the session, or sets one back
	works // anything else
)

// read returns the effects of all the statements in text, and the state in
// which they leave t if they succeed.
func (t transaction) read(text string, d dialect) (transaction, effect) {
	var (
		all    effect
		inBody bool // of a trigger or a procedure, whose END commits nothing
	)
	for w := (words{strings.TrimPrefix(text, "\ufeff"), d}); ; {
		switch first := w.next(); {
		case first == "":
		case inBody:
			inBody = !isOneOf(first, "end") || isOneOf(w.next(), "if", "loop", "while", "case", "repeat")
		case isOneOf(first, "create"):
			all, inBody = all|works, hasBody(w)
		default:
			e := t.apply(first, w)
			if all |= e; t.implicit && e == works && !t.open {
				all |= t.begin()
			}
		}
		if !w.nextStatement() {
			return t, all
		}
	}
}

// apply changes t as the statement does whose first word has been read from w.
func (t *transaction) apply(first string, w words) effect {
	var lower [len("savepoint")]byte
	if len(first) > len(lower) {
		return works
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
		return t.end(commits, w)
	case "end":
		if isOneOf(w.next(), "", "transaction", "work", "and") {
			return t.end(commits, w)
		}
	case "rollback", "abort":
		return t.end(rollsBack, w)
	case "prepare":
		if isOneOf(w.next(), "transaction") {
			return t.end(commits, w)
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
		return unlocks
	case "set":
		return t.set(w)
	case "reset", "discard", "pragma", "use", "attach", "detach":
		return sets
	}
	return works
}

func (t *transaction) begin() effect {
	t.open = true
	return begins
}

func (t *transaction) end(how effect, w words) effect {
	for previous, word := "", w.next(); word != ""; previous, word = word, w.next() {
		switch {
		case isOneOf(word, "to"): // a savepoint
			return works
		case isOneOf(word, "chain") && isOneOf(previous, "and"):
			return how | t.begin()
		}
	}
	*t = transaction{implicit: t.implicit}
	return how
}

func (t *transaction) set(w words) effect {
	for word := w.next(); word != ""; word = w.next() {
		if w.dialect != mySQL || !isOneOf(word, "autocommit") {
			continue
		}
		wasImplicit := t.implicit
		if t.implicit = isOneOf(w.next(), "0", "off", "false"); t.implicit {
			return t.begin()
		} else if wasImplicit {
			return t.end(commits, words{})
		}
	}
	return sets
}

func (t *transaction) mark(name string, d dialect) effect {
	if !t.open && d != mySQL {
		t.savepoint = name
		return t.begin()
	}
	if strings.EqualFold(name, t.savepoint) {
		t.namesakes++
	}
	return works
}

func (t *transaction) release(name string) effect {
	if t.savepoint == "" || !strings.EqualFold(name, t.savepoint) {
		return works
	}
	if t.namesakes--; t.namesakes >= 0 {
		return works
	}
	return t.end(commits, words{})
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
func effectOfFunctions(text string) effect {
	for {
		before, after, found := strings.Cut(text, "(")
		if !found {
			return works
		}
		before = strings.TrimRight(before, " ")
		start := len(before)
		for start > 0 && isLetter(before[start-1]) {
			start--
		}
		switch name := before[start:]; {
		case isOneOf(name, "pg_advisory_unlock", "pg_advisory_unlock_shared", "pg_advisory_unlock_all", "release_lock", "release_all_locks"):
			return unlocks
		case isOneOf(name, "set_config"):
			return sets
		}
		text = after
	}
}
