package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// The test binary is also the demo, so the tests run real processes with no build.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_DEMO") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

const token = "test-token"

func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "RUN_DEMO=1", "XDG_CACHE_HOME="+cmd.Dir, "HOME="+cmd.Dir, "PANEL_ADMIN_TOKEN="+token)
	return cmd
}

// process is a running demo.
type process struct {
	*testing.T
	cmd    *exec.Cmd
	url    string
	client *http.Client

	mu  sync.Mutex
	log bytes.Buffer
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	d := &process{
		T: t, cmd: command(t, append(args, "--addr", "127.0.0.1:0")...),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}},
	}
	d.cmd.Stderr = d
	stdout, err := d.cmd.StdoutPipe()
	if err == nil {
		err = d.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.stop)
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	var ok bool
	if d.url, ok = strings.CutPrefix(strings.TrimSpace(line), "Listening on "); !ok {
		t.Fatalf("the demo printed %q", line)
	}
	return d
}

func (d *process) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.log.Write(p)
}

func (d *process) logged(text string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Contains(d.log.String(), text)
}

func (d *process) stop() {
	if d.cmd.ProcessState != nil {
		return
	}
	d.client.CloseIdleConnections()
	_ = d.cmd.Process.Signal(syscall.SIGTERM)
	if err := d.cmd.Wait(); err != nil {
		d.Errorf("the demo ended with %v:\n%s", err, &d.log)
	}
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (d *process) send(method, path, body string) reply {
	request, _ := http.NewRequest(method, d.url+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := d.client.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text)}
}

func (d *process) get(path string) reply { return d.send(http.MethodGet, path, "") }

func (d *process) expect(path string, status int, parts ...string) reply {
	d.Helper()
	got := d.get(path)
	for _, part := range append(parts, "") {
		if got.status != status || !strings.Contains(got.body, part) {
			d.Fatalf("GET %s: %d %s, want %d with %s", path, got.status, got.body, status, part)
		}
	}
	return got
}

// eventually polls, since another process cannot be put under fake time.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never saw " + what)
		}
	}
}

func (d *process) await(path string, status int) {
	d.Helper()
	eventually(d.T, http.StatusText(status)+" from "+path, func() bool { return d.get(path).status == status })
}

func save(t *testing.T, path, text string) string {
	t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(t.TempDir(), path)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
