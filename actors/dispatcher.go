package actors

import "time"

// lingerTime is how long a goroutine that has emptied a mailbox waits for another.
const lingerTime = 10 * time.Millisecond

// dispatcher runs mailboxes. protoactor's own starts a goroutine each time,
// and growing its stack then costs more than the message does.
type dispatcher struct {
	idle   chan func()
	closed chan struct{}
}

func newDispatcher() *dispatcher {
	return &dispatcher{idle: make(chan func()), closed: make(chan struct{})}
}

// Throughput is how many messages an actor handles before it yields.
func (*dispatcher) Throughput() int { return 300 }

// Schedule never blocks.
func (d *dispatcher) Schedule(run func()) {
	select {
	case d.idle <- run:
	default:
		go d.work(run)
	}
}

func (d *dispatcher) work(run func()) {
	run()
	check := time.NewTicker(lingerTime)
	defer check.Stop()
	for used := false; ; {
		select {
		case run = <-d.idle:
			run()
			used = true
		case <-check.C:
			if !used {
				return
			}
			used = false
		case <-d.closed:
			return
		}
	}
}
