// Package retrying_test wraps clients that retry by themselves, as the manual says to.
package retrying_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/go-resty/resty/v2"
	"github.com/hashicorp/go-retryablehttp"
	restyv3 "resty.dev/v3"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

// send makes one request of the server at url, with quick retries, through the breaker id.
type send func(ctx context.Context, p *panel.Panel, url string) error

var clients = map[string]struct {
	id   string
	send send
	// counted is how many calls one request comes to when the server drops every connection.
	counted uint64
}{
	"go-retryablehttp":                   {"payments", underRetryableHTTP, 5},
	"go-retryablehttp's standard client": {"payments", aroundRetryableHTTP, 1},
	"resty v2":                           {"payments", underResty, 4},
	"resty v3":                           {"payments", underRestyV3, 1}, // It does not retry that error either.
	"AWS":                                {"sqs", aroundAWS, 1},
	"AWS's HTTP client":                  {"sqs", underAWS, 3},
}

func underRetryableHTTP(_ context.Context, p *panel.Panel, url string) error {
	client := retryablehttp.NewClient()
	client.HTTPClient.Transport = panelhttp.Transport(p, "payments", client.HTTPClient.Transport)
	client.CheckRetry = panelhttp.UnlessRefused(client.CheckRetry)
	client.RetryWaitMax, client.Logger = time.Millisecond, nil
	_, err := client.Get(url)
	return err
}

func aroundRetryableHTTP(_ context.Context, p *panel.Panel, url string) error {
	retrying := retryablehttp.NewClient()
	retrying.RetryWaitMax, retrying.Logger = time.Millisecond, nil
	client := retrying.StandardClient()
	client.Transport = panelhttp.Transport(p, "payments", client.Transport)
	_, err := client.Get(url)
	return err
}

func underResty(ctx context.Context, p *panel.Panel, url string) error {
	client := resty.New().SetRetryCount(3)
	client.SetTransport(panelhttp.Transport(p, "payments", client.GetClient().Transport))
	client.AddRetryCondition(func(_ *resty.Response, err error) bool { return err != nil && !panel.Refused(err) })
	_, err := client.SetRetryMaxWaitTime(time.Millisecond).SetRetryWaitTime(time.Millisecond).SetLogger(quiet{}).R().SetContext(ctx).Get(url)
	return err
}

func underRestyV3(ctx context.Context, p *panel.Panel, url string) error {
	client := restyv3.New().SetRetryCount(3).SetRetryWaitTime(time.Millisecond).SetLogger(quiet{})
	defer client.Close()
	_, err := client.SetTransport(panelhttp.Transport(p, "payments", client.Transport())).R().SetContext(ctx).Get(url)
	return err
}

type quiet struct{}

func (quiet) Errorf(string, ...any) {}
func (quiet) Warnf(string, ...any)  {}
func (quiet) Debugf(string, ...any) {}

// newSQS returns a client that loads no configuration, and so talks only to url.
func newSQS(url string, httpClient sqs.HTTPClient) *sqs.Client {
	return sqs.New(sqs.Options{
		Region: "test", BaseEndpoint: &url, HTTPClient: httpClient,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
		Retryer: retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond),
	})
}

func aroundAWS(ctx context.Context, p *panel.Panel, url string) error {
	client := newSQS(url, nil)
	queue, err := panel.Call(ctx, p.Breaker("sqs"), func(ctx context.Context) (*sqs.GetQueueUrlOutput, error) {
		return client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: aws.String("orders")})
	})
	if queue != nil {
		return errors.New("no server here has a queue")
	}
	return err
}

func underAWS(ctx context.Context, p *panel.Panel, url string) error {
	client := newSQS(url, &http.Client{Transport: panelhttp.Transport(p, "sqs", nil)})
	_, err := client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: aws.String("orders")})
	return err
}

// start returns a panel, the count of the calls that come to it, and a server's URL.
func start(t *testing.T, settings string, handler http.HandlerFunc) (p *panel.Panel, calls *atomic.Uint64, url string) {
	t.Helper()
	cfg, err := conf.Parse("circuit-breaker.default {" + settings + "}")
	if err != nil {
		t.Fatal(err)
	}
	calls = new(atomic.Uint64)
	p, err = panel.New(cfg, panel.WithLogger(slog.New(slog.DiscardHandler)),
		panel.WithStartHook(func(context.Context, string) (context.Context, func(panel.CallInfo)) {
			calls.Add(1)
			return nil, nil
		}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return p, calls, server.URL
}

func dropConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestNoRefusalIsRetried(t *testing.T) {
	occupy := func(p *panel.Panel, id string) { _, _ = p.Breaker(id).Acquire(t.Context()) }
	for _, refusal := range []struct {
		settings string
		prepare  func(p *panel.Panel, id string)
		want     error
	}{
		{"reset-timeout = 1h", func(p *panel.Panel, id string) { p.Breaker(id).Trip() }, panel.ErrOpen},
		{"max-concurrent-calls = 1", occupy, panel.ErrBulkheadFull},
		{"max-concurrent-calls = 1, max-queued-calls = 1, max-wait = 1ms", occupy, panel.ErrBulkheadFull},
		{"rate-limit = 1/h", occupy, panel.ErrRateLimited},
		{"", func(p *panel.Panel, _ string) { p.Close() }, panel.ErrShutdown},
	} {
		for name, c := range clients {
			p, calls, url := start(t, refusal.settings, dropConnection)
			refusal.prepare(p, c.id)
			calls.Store(0)
			if err := c.send(t.Context(), p, url); !errors.Is(err, refusal.want) || calls.Load() != 1 {
				t.Errorf("%s with %q made %d calls and got %v, want one and %v", name, refusal.settings, calls.Load(), err, refusal.want)
			}
		}
	}
}

func TestOtherErrorsAreStillRetried(t *testing.T) {
	for name, c := range clients {
		p, _, url := start(t, "", dropConnection)
		err := c.send(t.Context(), p, url)
		if got := p.Breaker(c.id).Status().Totals; err == nil || got != (panel.Totals{Failures: c.counted}) {
			t.Errorf("%s got %v and %+v, want %d failures", name, err, got, c.counted)
		}
	}
}

func TestRetriesStopWhenTheCircuitOpens(t *testing.T) {
	for _, name := range []string{"go-retryablehttp", "resty v2", "AWS's HTTP client"} {
		p, calls, url := start(t, "max-failures = 1, reset-timeout = 1h", dropConnection)
		if err := clients[name].send(t.Context(), p, url); !errors.Is(err, panel.ErrOpen) || calls.Load() != 2 {
			t.Errorf("%s made %d calls and got %v", name, calls.Load(), err)
		}
	}
}

func TestAroundAWSThrottlingIsAFailureAndAMissingQueueIsNot(t *testing.T) {
	for code, want := range map[string]panel.Totals{"RequestThrottled": {Failures: 1}, "QueueDoesNotExist": {Successes: 1}} {
		p, _, url := start(t, "", func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"__type": "com.amazonaws.sqs#`+code+`"}`, http.StatusBadRequest)
		})
		err := aroundAWS(t.Context(), p, url)
		if got := p.Breaker("sqs").Status().Totals; got != want {
			t.Errorf("%v came to %+v, want %+v", err, got, want)
		}
	}
}
