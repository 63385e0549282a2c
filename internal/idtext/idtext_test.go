package idtext_test

import (
	"strconv"
	"testing"
	"unicode/utf8"

	"github.com/breakerpanel/breakerpanel/internal/idtext"
)

func TestEveryIDComesBack(t *testing.T) {
	for _, id := range []string{"", "db", `"`, `"><b>`, "é", "\xff", "a\xfe\n"} {
		if utf8.ValidString(id) && idtext.Encode(id) != id {
			t.Errorf("%q was changed", id)
		}
		for range 4 {
			if text := idtext.Encode(id); !utf8.ValidString(text) || idtext.Decode(text) != id {
				t.Errorf("%q became %q", id, text)
			}
			id = strconv.Quote(id)
		}
	}
}
