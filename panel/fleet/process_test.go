package fleet_test

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/breakerpanel/breakerpanel/internal/natsembed"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// roleVariable makes the test binary a server or an instance, which can be killed.
const roleVariable = "FLEET_TEST_ROLE"

type request struct{ Verb, ID string }

type response struct {
	Status ops.FleetStatus
	State  panel.State
	Text   string
}

// play ends when its input does, so no process outlives the test.
func play(role string, args []string) {
	out := json.NewEncoder(os.Stdout)
	if role == "server" {
		options := &server.Options{Host: "127.0.0.1", Port: must(strconv.Atoi(args[0])), JetStream: true, StoreDir: args[1]}
		if len(args) > 2 {
			options.ServerName, options.Routes = "server-"+args[2], server.RoutesFromStr(args[3])
			options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: must(strconv.Atoi(args[2]))}
		}
		s := must(natsembed.StartWith(options))
		defer s.Close()
		_ = out.Encode(response{Text: s.URL()})
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	in := must(newInstance(args[0], args[1], ""))
	_ = out.Encode(response{})
	for requests := json.NewDecoder(os.Stdin); ; {
		var (
			r    request
			text string
			err  error
		)
		if requests.Decode(&r) != nil {
			return
		}
		switch r.Verb {
		case "look":
		case "roll":
			text = in.roll()
		case "succeed":
			err = in.call(r.ID, nil)
		case "fail":
			err = in.call(r.ID, errDown)
		default:
			err = in.control(r.ID, ops.Action(r.Verb))
		}
		if err != nil {
			text = err.Error()
		}
		_ = out.Encode(response{in.Status(), in.state(r.ID), text})
	}
}

type process struct {
	t          *testing.T
	kill, stop func() // stop lets it shut down in order
	requests   *json.Encoder
	answers    *json.Decoder
	url        string // of a server
}

func spawn(t *testing.T, role string, args ...string) *process {
	t.Helper()
	cmd := exec.Command(must(os.Executable()), args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+role, "GORACE=halt_on_error=1 atexit_sleep_ms=0"), os.Stderr
	input := must(cmd.StdinPipe())
	p := &process{t: t, requests: json.NewEncoder(input), answers: json.NewDecoder(must(cmd.StdoutPipe()))}
	check(t, cmd.Start())
	p.kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p.stop = func() {
		input.Close()
		check(t, cmd.Wait())
	}
	t.Cleanup(p.kill)
	var ready response
	check(t, p.answers.Decode(&ready))
	p.url = ready.Text
	return p
}

func (p *process) do(verb, id string) (r response) {
	p.t.Helper()
	check(p.t, p.requests.Encode(request{verb, id}))
	check(p.t, p.answers.Decode(&r))
	return r
}

func (p *process) Status() ops.FleetStatus     { return p.do("look", "").Status }
func (p *process) state(id string) panel.State { return p.do("look", id).State }

func (p *process) control(id string, action ops.Action) error { return p.do(string(action), id).err() }

func (p *process) call(id string, result error) error {
	if result != nil {
		return p.do("fail", id).err()
	}
	return p.do("succeed", id).err()
}

func (r response) err() error {
	if r.Text != "" {
		return errors.New(r.Text)
	}
	return nil
}

var portsTried atomic.Int64

// freePorts returns ports that were free a moment ago, each only once. They are
// below those that systems hand out, so no connection takes one while its server is down.
func freePorts(n int) (ports []string) {
	for len(ports) < n {
		port := strconv.Itoa(20000 + (os.Getpid()*1009+int(portsTried.Add(1)))%12000)
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			l.Close()
			ports = append(ports, port)
		}
	}
	return ports
}

// proxy stands between clients and a server, at an address that never changes.
type proxy struct {
	url string

	mu      sync.Mutex
	thawed  *sync.Cond
	target  string // empty to refuse
	frozen  bool
	sockets []net.Conn
}

func newProxy(t *testing.T, url string) *proxy {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	p := &proxy{url: "nats://" + listener.Addr().String()}
	p.thawed = sync.NewCond(&p.mu)
	p.leadTo(url)
	t.Cleanup(func() {
		listener.Close()
		p.leadTo("")
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.relay(client)
		}
	}()
	return p
}

func (p *proxy) relay(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target == "" {
		client.Close()
		return
	}
	upstream, err := net.Dial("tcp", p.target)
	if err != nil {
		client.Close()
		return
	}
	p.sockets = append(p.sockets, client, upstream)
	go p.copy(client, upstream)
	go p.copy(upstream, client)
}

func (p *proxy) copy(to, from net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		p.mu.Lock()
		for p.frozen {
			p.thawed.Wait()
		}
		p.mu.Unlock()
		if err != nil {
			return
		}
		_, _ = to.Write(buffer[:n])
	}
}

// leadTo breaks all connections, and sends new ones to url.
func (p *proxy) leadTo(url string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, socket := range p.sockets {
		socket.Close()
	}
	p.target, p.sockets, p.frozen = strings.TrimPrefix(url, "nats://"), nil, false
	p.thawed.Broadcast()
}

// freeze holds all bytes back and closes nothing, as a broken network does.
func (p *proxy) freeze(frozen bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen = frozen
	p.thawed.Broadcast()
}
