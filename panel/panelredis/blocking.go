package panelredis

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// blocks reports whether the server may rightly keep a command waiting.
func blocks(cmd redis.Cmder) bool {
	switch cmd.Name() {
	case "blpop", "brpop", "brpoplpush", "blmove", "blmovem", "blmpop", "bzpopmin", "bzpopmax", "bzmpop", "bzmove",
		"wait", "waitaof", "migrate", "monitor":
		return true
	case "ts.read":
		const afterStart = 3 // TS.READ key timestamp
		return hasBlockOption(cmd.Args()[min(afterStart, len(cmd.Args())):])
	case "xread":
		return hasBlockOption(cmd.Args()[1:])
	case "xreadgroup":
		const afterNames = 4 // XREADGROUP GROUP group consumer
		return hasBlockOption(cmd.Args()[min(afterNames, len(cmd.Args())):])
	}
	return false
}

func hasBlockOption(args []any) bool {
	for _, arg := range args {
		switch word, _ := arg.(string); {
		case strings.EqualFold(word, "block"):
			return true
		case strings.EqualFold(word, "streams"): // Keys follow.
			return false
		}
	}
	return false
}

// pipelineBlocks is false for a transaction, in which no command waits.
func pipelineBlocks(cmds []redis.Cmder) bool {
	return slices.ContainsFunc(cmds, blocks) && cmds[0].Name() != "multi"
}

// withoutDeadline keeps a blocking command's socket as the bare client would have
// it. To hang up on one could lose the element that it has just taken.
type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (deadline time.Time, ok bool) { return deadline, false }
