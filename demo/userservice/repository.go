// Package userservice serves users from a database, behind a circuit breaker.
// It is written as a service of your own could be: a handler that knows HTTP, a
// service that knows the breaker, and a repository that knows SQL.
package userservice

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver "pgx"
	_ "modernc.org/sqlite"             // the driver "sqlite"
)

// User is one user.
type User struct {
	ID       int64  `json:"id"`
	Name     string `json:"name"`
	Location string `json:"location"`
}

var (
	// ErrUserNotFound is an answer, not an outage, so the configuration whitelists it.
	ErrUserNotFound = errors.New("no such user")
	// ErrDatabaseDown is any other failure of the repository.
	ErrDatabaseDown = errors.New("the database is down")
)

// seed makes users 0 to 100, in SQL that both databases accept.
const seed = `
CREATE TABLE IF NOT EXISTS breakerpanel_demo_users (id BIGINT PRIMARY KEY, name TEXT NOT NULL, location TEXT NOT NULL);
WITH RECURSIVE ids(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids WHERE id < 100)
INSERT INTO breakerpanel_demo_users SELECT id, 'User-' || id, 'unknown' FROM ids WHERE true ON CONFLICT DO NOTHING`

// Repository reads users.
type Repository struct {
	db *sql.DB
	// anchor stays open, since a database in memory goes with its last connection.
	anchor *sql.Conn
}

// OpenRepository opens the PostgreSQL database at url, or an SQLite one in
// memory if url is empty, and puts the users in it.
func OpenRepository(ctx context.Context, url string) (*Repository, error) {
	driver := "pgx"
	switch {
	case url == "":
		driver, url = "sqlite", "file:/"+rand.Text()+"?vfs=memdb"
	case !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://"):
		return nil, errors.New("the database URL must begin with postgres://")
	}
	db, err := sql.Open(driver, url)
	if err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	const connections = 16
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	r := &Repository{db: db}
	if r.anchor, err = db.Conn(ctx); err == nil {
		_, err = r.anchor.ExecContext(ctx, seed)
	}
	if err != nil {
		r.Close()
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	return r, nil
}

// Find returns a user. A negative id simulates an outage.
func (r *Repository) Find(ctx context.Context, id int64) (User, error) {
	if id < 0 {
		return User{}, ErrDatabaseDown
	}
	user := User{ID: id}
	err := r.db.QueryRowContext(ctx, "SELECT name, location FROM breakerpanel_demo_users WHERE id = $1", id).
		Scan(&user.Name, &user.Location)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return User{}, ErrUserNotFound
	case err != nil:
		return User{}, fmt.Errorf("%w: %w", ErrDatabaseDown, err)
	}
	return user, nil
}

// Close closes the database.
func (r *Repository) Close() {
	if r.anchor != nil {
		r.anchor.Close()
	}
	r.db.Close()
}
