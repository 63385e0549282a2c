// Package answers_test shows that a plain call knows the real errors of clients
// that the published module does not depend on.
package answers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"connectrpc.com/connect"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/go-sql-driver/mysql"
	"github.com/lib/pq"

	"github.com/breakerpanel/breakerpanel/internal/answer"
	"github.com/breakerpanel/breakerpanel/panel"
)

// awsError returns what the SDK makes of a reply. Its client loads no
// configuration, and so talks only to the test's server.
func awsError(t *testing.T, status int, code string) error {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"__type": %q`, code)
		if status != http.StatusOK { // which is left unreadable
			fmt.Fprint(w, "}")
		}
	}))
	defer server.Close()
	client := sqs.New(sqs.Options{
		Region: "test", BaseEndpoint: &server.URL, Retryer: aws.NopRetryer{},
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
	})
	_, err := client.GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: aws.String("orders")})
	return err
}

func TestTheErrorsOfOtherClients(t *testing.T) {
	text := errors.New("text")
	kinds := map[error]answer.Kind{
		awsError(t, http.StatusBadRequest, "QueueDoesNotExist"):      answer.Ordinary,
		awsError(t, http.StatusInternalServerError, "InternalError"): answer.Failure,
		awsError(t, http.StatusOK, ""):                               answer.Unknown,

		connect.NewError(connect.CodeNotFound, text):          answer.Ordinary,
		connect.NewError(connect.CodeUnavailable, text):       answer.Failure,
		connect.NewError(connect.CodeResourceExhausted, text): answer.Overloaded,

		&mysql.MySQLError{Number: 1062}: answer.Ordinary, &mysql.MySQLError{Number: 1213}: answer.Conflict,
		&mysql.MySQLError{Number: 1040}: answer.Overloaded, &mysql.MySQLError{Number: 1045}: answer.Failure,
		&pq.Error{Code: "23505"}: answer.Ordinary, &pq.Error{Code: "57P01", Severity: "FATAL"}: answer.Failure,
	}
	for code := range retry.DefaultThrottleErrorCodes {
		kinds[awsError(t, http.StatusBadRequest, code)] = answer.Overloaded
	}

	p, err := panel.New(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	for err, want := range kinds {
		b := p.Breaker(fmt.Sprintf("%p", err))
		_ = b.Do(t.Context(), func(context.Context) error { return fmt.Errorf("wrapped: %w", err) })
		failed := b.Status().Totals.Failures == 1
		if got := answer.Of(err); got != want || failed != (want > answer.Irrelevant) {
			t.Errorf("%v is of kind %d, want %d; counted as a failure: %v", err, got, want, failed)
		}
	}
}
