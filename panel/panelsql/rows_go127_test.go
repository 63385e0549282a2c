//go:build go1.27

package panelsql_test

import (
	"fmt"
	"testing"

	"github.com/breakerpanel/breakerpanel/internal/pgtest"
	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

func TestTheDriverScansItsOwnColumns(t *testing.T) {
	d := connect(t, "pgx", pgtest.New(t).URL())
	const query = "select array[1, 2]::int8[]"
	var numbers []int64
	d.Is(d.db.QueryRow(query).Scan(&numbers), nil)
	at.Equal(d, fmt.Sprint(numbers), "[1 2]")
	at.Equal(d, d.db.QueryRow(query).Scan(new(bool)).Error(), d.plain.QueryRow(query).Scan(new(bool)).Error())

	// The first rows fill the server's buffer, so it is reading that times out.
	_, err := count(d.db.QueryContext(d.impatiently(), "select repeat('x', 100000), pg_sleep(n / 10) from generate_series(1, 20) n"))
	d.Is(err, panel.ErrTimeout)
	d.Totals(panel.Totals{Successes: 2, Timeouts: 1, Ignored: 1})
}
