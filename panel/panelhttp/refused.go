package panelhttp

import (
	"context"
	"net/http"

	"github.com/breakerpanel/breakerpanel/panel"
)

// RetryPolicy decides whether to send a request again. It has the form of
// go-retryablehttp's CheckRetry.
type RetryPolicy = func(ctx context.Context, resp *http.Response, err error) (retry bool, _ error)

// UnlessRefused returns a policy that never retries a request which a breaker has
// refused, and leaves all others to next.
func UnlessRefused(next RetryPolicy) RetryPolicy {
	return func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		if panel.Refused(err) {
			return false, nil
		}
		return next(ctx, resp, err)
	}
}
