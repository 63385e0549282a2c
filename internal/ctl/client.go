package ctl

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	defaultURL    = "http://127.0.0.1:9000/_status/circuit-breaker/"
	tokenVariable = "PANEL_ADMIN_TOKEN"
	// requestTimeout is also the longest that a stream may be silent.
	requestTimeout = 10 * time.Second
	maxAnswer      = 256 << 20
)

// client talks to an admin handler.
type client struct{ url string }

func newClient(cmd *cobra.Command) *client {
	c := new(client)
	cmd.Flags().StringVar(&c.url, "url", defaultURL, "the address at which the admin handler is mounted")
	_ = cmd.RegisterFlagCompletionFunc("url", cobra.NoFileCompletions)
	return c
}

func token() string { return strings.TrimSpace(os.Getenv(tokenVariable)) }

// unanswered is the error of a request that may have reached the service.
type unanswered struct{ error }

// send returns the body of a 200, and an error for any other answer.
func (c *client) send(ctx context.Context, method, endpoint string, body []byte) (io.ReadCloser, error) {
	address := strings.TrimSpace(c.url)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	base, err := url.Parse(address)
	if err != nil || base.Host == "" {
		return nil, fmt.Errorf("--url must be an address such as %s", defaultURL)
	}
	path, query, hasQuery := strings.Cut(endpoint, "?")
	target := base.JoinPath(path)
	if hasQuery {
		target.RawQuery = query
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Close = true // Each command makes one request at a time.
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if token() != "" {
		request.Header.Set("Authorization", "Bearer "+token())
	}
	// A redirect would turn control into a GET, whose 200 would pass for success.
	direct := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := direct.Do(request)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return nil, fmt.Errorf("no answer from the service; is --url right? %w", err)
	} else if err != nil {
		return nil, unanswered{fmt.Errorf("no answer from the service: %w", err)}
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, refusal(response, target)
	}
	return response.Body, nil
}

func refusal(response *http.Response, target *url.URL) error {
	var problem struct{ Name, Detail string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&problem) // It may be a proxy's page.
	// The service's own 404 may have the same form as the handler's.
	isWrongPath := response.StatusCode == http.StatusNotFound && problem.Name != "NoFleet" && problem.Name != "NoInstance" &&
		!strings.HasPrefix(problem.Detail, "there is no breaker")
	switch {
	case problem.Name == "Unauthorized" && token() == "":
		return fmt.Errorf("the service needs its admin token: set %s", tokenVariable)
	case problem.Name == "Unauthorized":
		return fmt.Errorf("the service refused the token in %s", tokenVariable)
	case problem.Detail != "" && !isWrongPath:
		return errors.New(cell(problem.Detail))
	case response.StatusCode >= http.StatusInternalServerError:
		return unanswered{fmt.Errorf("a proxy or the service answered %s", cell(response.Status))}
	case response.StatusCode == http.StatusTooManyRequests:
		return fmt.Errorf("a proxy or the service answered %s", cell(response.Status))
	case response.Header.Get("Location") != "":
		return fmt.Errorf("%s redirects to %q; give --url the final address", target.Redacted(), response.Header.Get("Location"))
	}
	return fmt.Errorf("%s answered %s; --url must be where the admin handler is mounted, as in %s",
		target.Redacted(), cell(response.Status), defaultURL)
}

// ask decodes the answer into a T, and also returns it as it came.
func ask[T any](ctx context.Context, c *client, method, endpoint string, body []byte) (answer T, raw json.RawMessage, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.send(ctx, method, endpoint, body)
	if err != nil {
		return answer, nil, err
	}
	defer reply.Close()
	if raw, err = io.ReadAll(io.LimitReader(reply, maxAnswer)); err != nil {
		return answer, nil, unanswered{fmt.Errorf("the service's answer was cut short: %w", err)}
	}
	if err := json.Unmarshal(raw, &answer); err != nil {
		return answer, nil, fmt.Errorf("the answer is not an admin handler's; is --url right? %w", err)
	}
	return answer, raw, nil
}
