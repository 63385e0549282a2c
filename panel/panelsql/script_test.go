package panelsql_test

import (
	"path/filepath"
	"testing"

	"github.com/breakerpanel/breakerpanel/internal/pgtest"
	"github.com/breakerpanel/breakerpanel/internal/sqltest"
)

func TestRandomScriptsOnSQLite(t *testing.T) {
	sqltest.Properties(t, sqltest.SQLite(filepath.Join(t.TempDir(), "db")))
}

func TestRandomScriptsOnPostgreSQL(t *testing.T) {
	sqltest.Properties(t, sqltest.PostgreSQL("pgx", pgtest.New(t).URL()))
}
