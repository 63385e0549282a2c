package products_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/demo/products"
)

func TestCases(t *testing.T) {
	const calls, second = 8, 300 * time.Millisecond
	for name, want := range map[string]struct {
		line                      string
		lines                     int
		leastReached, mostReached int
	}{
		"simple":  {"keyboard", calls, calls, calls},
		"timeout": {"timed out", calls, calls - 1, calls},
		"breaker": {"fallback", calls, 1, 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			got, err := products.Run(t.Context(), products.Options{Case: name, Calls: calls, Second: second}, &out)
			if err != nil {
				t.Fatal(err)
			}
			if got.Calls != calls || got.Reached < want.leastReached || got.Reached > want.mostReached ||
				strings.Count(out.String(), want.line) != want.lines {
				t.Errorf("got %+v from\n%s", got, &out)
			}
			if lines := strings.Split(out.String(), "\n"); !slices.IsSorted(lines[:calls]) {
				t.Errorf("the calls are out of order:\n%s", &out)
			}
		})
	}
}

func TestUnknownCase(t *testing.T) {
	_, err := products.Run(t.Context(), products.Options{Case: "other"}, nil)
	if err == nil || !strings.Contains(err.Error(), "simple, timeout or breaker") {
		t.Errorf("got %v", err)
	}
}
