package panelhttp_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first script of TestBalancingAgainstTheModel")
	scripts   = flag.Uint64("scripts", 20, "how many scripts it runs")
)

// A seed fixes the script, but the client's choice of a backend is random. So the
// model does not predict a choice: it checks that docs/balancing.md allows each one.
func TestBalancingAgainstTheModel(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*scripts; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			at.Run(t, "", func(r *at.Rig) {
				m := newModel(r, seed)
				for range 25 {
					m.change()
					for range 1 + m.random.IntN(6) {
						m.request([]string{http.MethodGet, http.MethodPost}[m.random.IntN(2)])
					}
					m.checkBreakers()
				}
				m.checkSteering()
			})
		})
	}
}

type condition int

const (
	well condition = iota
	slow
	failing
	hung
	dead
	conditions
)

func (c condition) String() string { return []string{"well", "slow", "failing", "hung", "dead"}[c] }

func (c condition) behaviour() behaviour {
	return []behaviour{healthy, answers(200, time.Second), answers(500, ms), hangs, refuses}[c]
}

var modelAddresses = []string{"a:1", "b:1", "c:1", "d:1", "e:1"}

// model is what a balanced client should know and have counted.
type model struct {
	*cluster
	random    *rand.Rand
	directory directory
	circuits  bool // whether the backends' circuits can open

	attempts   int
	hedging    bool
	conditions map[string]condition
	totals     panel.Totals

	mu     sync.Mutex               // protects listed from the two attempts of a hedged call
	listed map[string]*modelBackend // the source's last good answer
}

type modelBackend struct {
	forced bool
	totals panel.Totals
}

func newModel(r *at.Rig, seed uint64) *model {
	m := &model{random: rand.New(rand.NewPCG(seed, 0)), circuits: seed%2 == 0, conditions: map[string]condition{}}
	m.cluster = newCluster(r, m.directory.lookUp)
	for _, address := range modelAddresses {
		m.become(address, well)
	}
	m.reload(1, false)
	m.list(modelAddresses[:3])
	return m
}

func (m *model) change() {
	switch address := modelAddresses[m.random.IntN(len(modelAddresses))]; m.random.IntN(10) {
	case 0:
		addresses := slices.Clone(modelAddresses)
		m.random.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
		m.list(addresses[:1+m.random.IntN(len(addresses))])
	case 1:
		m.spoilSource()
	case 2:
		if b := m.listed[address]; b != nil {
			b.forced = !b.forced
			m.Log(address, "forced open:", b.forced)
			m.backend(address).Force(map[bool]panel.Force{true: panel.ForceOpen, false: panel.ForceNone}[b.forced])
		}
	case 3, 4:
		m.reload(1+m.random.IntN(3), m.random.IntN(2) == 0)
	case 5:
		m.Pass(time.Duration(m.random.IntN(20)) * time.Second)
	default:
		m.become(address, condition(m.random.IntN(int(conditions))))
	}
}

// staleAfter is long enough for the next request to wait for a fresh list.
const staleAfter = 40 * time.Second

func (m *model) list(addresses []string) {
	m.Log("the source lists", addresses)
	m.directory.lists(addresses...)
	before := m.listed
	m.listed = map[string]*modelBackend{}
	for _, address := range addresses {
		if m.listed[address] = before[address]; before[address] == nil {
			m.listed[address] = new(modelBackend)
		}
	}
	m.Pass(staleAfter)
	m.request(http.MethodGet)
}

func (m *model) spoilSource() {
	m.Log("the source goes bad")
	switch m.random.IntN(3) {
	case 0:
		m.directory.lists()
	case 1:
		m.directory.lists("stranger:1", "no port")
	default:
		m.directory.does(func(context.Context) ([]string, time.Duration, error) {
			return []string{"stranger:1"}, 0, errors.New("the registry is down")
		})
	}
	m.Pass(staleAfter)
}

func (m *model) reload(attempts int, hedging bool) {
	m.Log("max-attempts:", attempts, "hedging:", hedging)
	m.attempts, m.hedging = attempts, hedging
	text := fmt.Sprintf("b { max-failures = off, call-timeout = 3s, retry-budget = off, max-attempts = %d }\n", attempts)
	if hedging {
		text += "b { hedge-budget = 100%, hedge-delay = 100ms }\n"
	}
	for _, address := range modelAddresses {
		if m.circuits {
			text += fmt.Sprintf("%q { max-failures = 2, reset-timeout = 5s }\n", "b/"+address)
		}
	}
	cfg, err := conf.Parse("circuit-breaker {\n" + text + "}")
	m.Is(err, nil)
	m.Is(m.Panel.Reload(cfg), nil)
}

// become sets a backend's condition, and has it count each attempt as its breaker should.
func (m *model) become(address string, c condition) {
	m.Log(address, "is", c)
	m.conditions[address] = c
	m.set(func(req *http.Request) (*http.Response, error) {
		resp, err := c.behaviour()(req)
		m.mu.Lock()
		defer m.mu.Unlock()
		if b := m.listed[address]; b != nil {
			count(&b.totals, err == nil && resp.StatusCode == http.StatusOK, err)
		}
		return resp, err
	}, address)
}

func count(totals *panel.Totals, good bool, err error) {
	switch {
	case good:
		totals.Successes++
	case errors.Is(err, context.Canceled):
		totals.Ignored++
	case errors.Is(err, context.DeadlineExceeded):
		totals.Timeouts++
	default:
		totals.Failures++
	}
}

// request makes one call, checks where it went and how it ended, and returns the backends that it reached.
func (m *model) request(method string) (visits []string) {
	var usable, closed []string
	for address, b := range m.listed {
		if !b.forced {
			if usable = append(usable, address); b.totals.Calls() == 0 || m.backend(address).State() == panel.Closed {
				closed = append(closed, address)
			}
		}
	}
	req, _ := http.NewRequestWithContext(m.Context(), method, "http://search/", nil)
	reply := at.Do(m.client, req)
	m.Pass(25 * ms)
	visits = m.visits()
	m.Log(method, visits, reply.Status, reply.Err)
	if len(usable) == 0 {
		m.Is(reply.Err, panel.ErrOpen)
	}
	m.checkChoices(visits, usable, closed)
	m.checkRepeats(method, visits, usable)
	good := reply.Err == nil && reply.Status == http.StatusOK
	m.require(good == m.anyOf(visits, well, slow), "a call succeeds if any backend that it reaches can answer")
	count(&m.totals, good, reply.Err)
	return visits
}

func (m *model) checkChoices(visits, usable, closed []string) {
	for i, address := range visits {
		m.require(slices.Contains(usable, address), "only a backend that is listed and not forced open gets a call")
		if tried := visits[:i]; slices.Contains(tried, address) {
			m.require(containsAll(tried, closed), "a call tries every backend whose circuit is closed before it repeats one")
		}
	}
}

func (m *model) checkRepeats(method string, visits, usable []string) {
	sent := slices.DeleteFunc(slices.Clone(visits), func(address string) bool { return m.conditions[address] == dead })
	if len(sent) == 0 {
		m.require(containsAll(visits, usable), "a call that cannot connect tries every backend")
		return
	}
	stalls := m.anyOf(sent[:1], slow, hung)
	switch {
	case method == http.MethodPost:
		m.require(len(sent) == 1, "a write is sent once")
	case m.hedging && stalls:
		m.require(len(sent) > 1 && len(sent) <= 2*m.attempts, "a slow read is hedged")
	case m.anyOf(sent[:1], failing) && m.attempts > 1:
		m.require(len(sent) > 1 && (len(sent) <= m.attempts || m.hedging), "a failed read is retried, up to max-attempts")
	default:
		m.require(len(sent) == 1, "any other read is sent once")
	}
}

func (m *model) checkBreakers() {
	m.Totals(m.totals)
	statuses := map[string]panel.Status{}
	for _, status := range m.Panel.Statuses() {
		if address, ok := strings.CutPrefix(status.ID, at.ID+"/"); ok {
			statuses[address] = status
		}
	}
	at.Equal(m, fmt.Sprint(slices.Sorted(maps.Keys(statuses))), fmt.Sprint(slices.Sorted(maps.Keys(m.listed))))
	for address, status := range statuses {
		if want := m.listed[address].totals; status.Totals != want || status.InFlight != 0 {
			m.Fatalf("%s has %+v with %d in flight, want %+v", address, status.Totals, status.InFlight, want)
		}
	}
}

// checkSteering shows that whatever has happened, healthy backends come to share the calls, and a sick one gets few.
func (m *model) checkSteering() {
	const calls = 120
	m.reload(1, false)
	m.list([]string{"d:1", "e:1"})
	for address, b := range m.listed {
		m.become(address, well)
		b.forced = false
		m.backend(address).Force(panel.ForceNone)
	}
	callsTo := func(address string) (n int) {
		for range calls {
			if m.request(http.MethodGet)[0] == address {
				n++
			}
		}
		return n
	}
	m.Pass(time.Hour)
	callsTo("d:1") // An open circuit needs a probe, and its backend then warms up.
	m.Pass(time.Minute)
	m.between("the calls to a healthy backend", float64(callsTo("d:1")), calls/4, calls*3/4)
	m.become("d:1", []condition{slow, failing, hung}[m.random.IntN(3)])
	m.between("the calls to a sick backend", float64(callsTo("d:1")), 1, calls/8)
}

func (m *model) anyOf(addresses []string, wanted ...condition) bool {
	return slices.ContainsFunc(addresses, func(address string) bool { return slices.Contains(wanted, m.conditions[address]) })
}

func containsAll(all, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(address string) bool { return !slices.Contains(all, address) })
}

func (m *model) require(holds bool, rule string) {
	if m.Helper(); !holds {
		m.Fatal("this rule is broken: ", rule)
	}
}
