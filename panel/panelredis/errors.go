package panelredis

import (
	"context"
	"encoding"
	"errors"
	"net"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/internal/errtext"
)

// isReply reports whether an error is the server's own, or redis.Nil.
func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// kindOf says what an error shows of the server.
func kindOf(err error) answer.Kind {
	if err == nil {
		return answer.Ordinary
	}
	kind := answer.Of(err)
	if kind == answer.Unknown && isClientError(err) {
		return answer.Irrelevant
	}
	return kind
}

// isClientError reports whether go-redis has refused its arguments, could not make
// the type that was asked for of a reply, or had no connection that it may use.
func isClientError(err error) bool {
	_, notANumber := errors.AsType[*strconv.NumError](err)
	return notANumber || errors.Is(err, redis.ErrClosed) || errors.Is(err, redis.ErrPoolExhausted) || errtext.HasPrefix(err.Error(),
		"redis: can't marshal ", "redis: can't parse ", "redis: unexpected ", "redis: got ", "redis: Conn is in a bad state",
		"RESP3 responses for this command are disabled")
}

// isMarshalError reports whether err came from an argument's MarshalBinary. go-redis
// passes that on as it is, so only another try can tell.
func isMarshalError(err error, cmds []redis.Cmder) bool {
	if _, ofNetwork := errors.AsType[net.Error](err); ofNetwork || errors.Is(err, context.Canceled) || errors.Is(err, redis.ErrPoolTimeout) {
		return false
	}
	for _, cmd := range cmds {
		for _, arg := range cmd.Args() {
			if m, ok := arg.(encoding.BinaryMarshaler); ok {
				if _, again := m.MarshalBinary(); again != nil {
					return again.Error() == err.Error()
				}
			}
		}
	}
	return false
}
