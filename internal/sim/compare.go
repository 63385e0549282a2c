package sim

import (
	"context"
	"runtime"
	"testing"

	"golang.org/x/sync/errgroup"
)

// Row is one scenario, with a result and a score for each contender.
type Row struct {
	Scenario Scenario
	Results  []Result
	Scores   []Score
}

// Score is a result's three figures, each a percentage of the requests offered.
type Score struct {
	// Lost counts the good requests missed, against the most that any contender
	// served. One contender is always the oracle.
	Lost    float64 `json:"lost"`
	Stalled float64 `json:"stalled"`
	Futile  float64 `json:"futile"`
}

// Compare plays each scenario for each contender, on all CPUs. done is called
// after each scenario, from any goroutine.
func Compare(ctx context.Context, t *testing.T, scenarios []Scenario, shape Shape, seed uint64, contenders []Contender, done func()) ([]Row, error) {
	rows := make([]Row, len(scenarios))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range rows {
		group.Go(func() error {
			row := &rows[i]
			row.Scenario = scenarios[i]
			most := runOracle(t, &row.Scenario, shape, seed).Served
			for _, c := range contenders {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				result := Run(t, &row.Scenario, shape, seed, c)
				row.Results, most = append(row.Results, result), max(most, result.Served)
			}
			for _, r := range row.Results {
				percent := 100 / float64(max(r.Offered, 1))
				row.Scores = append(row.Scores, Score{float64(most-r.Served) * percent, r.Stalled * percent, float64(r.Futile) * percent})
			}
			done()
			return nil
		})
	}
	return rows, group.Wait()
}

// Mean returns each contender's mean over the rows.
func Mean(rows []Row) []Score {
	means, n := make([]Score, len(rows[0].Scores)), float64(len(rows))
	for _, row := range rows {
		for i, s := range row.Scores {
			means[i] = Score{means[i].Lost + s.Lost/n, means[i].Stalled + s.Stalled/n, means[i].Futile + s.Futile/n}
		}
	}
	return means
}
