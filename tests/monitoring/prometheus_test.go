// Package monitoring_test runs the queries of the shipped alert rules and Grafana
// dashboard in a real Prometheus.
package monitoring_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/servertest"
)

const shipped = "../../monitoring/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func program(t *testing.T, name string) string {
	return filepath.Join(servertest.Program(t, "PROMETHEUS_BIN", "/usr/bin"), name)
}

// prometheusServer is the address of one that has the shipped rules.
type prometheusServer string

// startPrometheus has one job for each path of the service.
func startPrometheus(t *testing.T, service string, jobs ...string) prometheusServer {
	dir, port := t.TempDir(), servertest.FreePort(t)
	config := fmt.Sprintf("global: {scrape_interval: 250ms}\nrule_files: [%q]\nscrape_configs:\n", must(filepath.Abs(shipped+"alerts.yml")))
	for _, job := range jobs {
		config += fmt.Sprintf("  - {job_name: %s, metrics_path: /%[1]s, static_configs: [{targets: [%q]}]}\n", job, strings.TrimPrefix(service, "http://"))
	}
	file, address := filepath.Join(dir, "prometheus.yml"), fmt.Sprint("127.0.0.1:", port)
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	servertest.Start(t, port, program(t, "prometheus"), "--config.file="+file, "--storage.tsdb.path="+dir, "--web.listen-address="+address)
	return prometheusServer("http://" + address)
}

// ask returns the data of an answer of the API.
func ask[T any](p prometheusServer, endpoint string, parameters url.Values) (T, error) {
	var answer struct {
		Data  T
		Error string
	}
	response, err := http.Get(string(p) + "/api/v1/" + endpoint + "?" + parameters.Encode())
	if err != nil {
		return answer.Data, err
	}
	defer response.Body.Close()
	if err = json.NewDecoder(response.Body).Decode(&answer); response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, answer.Error)
	}
	return answer.Data, err
}

type sample struct {
	Metric map[string]string
	// Value is a time, and a number in a string.
	Value [2]any
}

func (p prometheusServer) query(expr string) ([]sample, error) {
	data, err := ask[struct{ Result []sample }](p, "query", url.Values{"query": {expr}})
	return data.Result, err
}

// eventually waits for Prometheus to have scraped what check needs.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	giveUp := time.Now().Add(30 * time.Second)
	for err := check(); err != nil; err = check() {
		if time.Now().After(giveUp) {
			t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
