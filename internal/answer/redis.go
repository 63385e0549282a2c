package answer

import (
	"strings"

	"github.com/breakerpanel/breakerpanel/internal/errtext"
)

// redisReader knows the replies of go-redis, among which redis.Nil is one.
func redisReader(err error) reader {
	if _, ok := err.(interface{ RedisError() }); !ok {
		return nil
	}
	return func(err error) Kind { return ofRedis(err.Error()) }
}

func ofRedis(reply string) Kind {
	switch reply = strings.TrimPrefix(reply, "ERR "); {
	case reply == "redis: nil":
		return Ordinary
	case errtext.HasPrefix(reply, "redis: transaction failed", "TRYAGAIN "):
		return Conflict
	case errtext.HasPrefix(reply, "READONLY ", "OOM ", "MISCONF ", "NOREPLICAS "): // It takes no writes.
		return Partial
	case errtext.HasPrefix(reply, "LOADING ", "BUSY ", "CLUSTERDOWN ", "MASTERDOWN ",
		"NOAUTH ", "WRONGPASS ", "DENIED ", "AUTH <password> called without", // The login is refused,
		"DB index is out of range", "SELECT is not allowed in cluster mode", // or the database that it asks for.
		"no upstream host", "upstream failure", "upstream protocol error"): // Envoy has lost the server.
		return Failure
	case strings.HasPrefix(reply, "max number of clients"):
		return Overloaded
	}
	return Ordinary
}
