package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel"
)

const (
	maxControlBody = 16 << 10
	// fleetTimeout bounds each request to the fleet.
	fleetTimeout = 3 * time.Second

	scopeInstance = "instance"
	scopeFleet    = "fleet"
)

type order struct {
	ID     *string `json:"id"` // "" is an id too
	Action Action  `json:"action"`
	Scope  string  `json:"scope"`
}

// receipt is the answer to an order. State and Force are this instance's, and
// are left out if only others have the breaker.
type receipt struct {
	order
	State *panel.State `json:"state,omitempty"`
	Force panel.Force  `json:"force,omitempty"`
	// Silent names the instances that an order to the fleet has not reached.
	Silent []string `json:"silent,omitempty"`
}

func (h *handler) serveControl(x exchange) {
	o, err := h.readOrder(x)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		x.fail(http.StatusRequestEntityTooLarge, "TooLarge", fmt.Sprintf("the body is over %d bytes", maxControlBody))
		return
	} else if err != nil {
		x.fail(http.StatusBadRequest, "BadRequest", err.Error())
		return
	}
	if h.refuseIfClosed(x) {
		return
	}
	x.allowWriting()
	id := idtext.Decode(*o.ID)
	b, here := h.panel.Lookup(id)
	if !h.canTakeEffect(x, o, b) {
		return
	}
	if o.Scope == scopeFleet {
		// An order that has begun is not dropped because its sender hung up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(x.r.Context()), fleetTimeout)
		defer cancel()
		err = h.fleet.Control(ctx, id, o.Action)
	} else {
		act.Apply(o.Action, b)
	}
	h.noteOrder()

	log := h.panel.Logger().With("breaker", *o.ID, "action", string(o.Action), "scope", o.Scope, "remote", x.r.RemoteAddr)
	if err != nil {
		log.Error("breaker control did not reach the fleet", "error", err)
		x.fail(http.StatusBadGateway, "FleetUnreachable",
			fmt.Sprintf("%s was applied to this instance, but could not be confirmed on the whole fleet: %v", o.Action, err))
		return
	}
	log.Info("breaker control")
	answer := receipt{order: o}
	if o.Scope == scopeFleet {
		answer.Silent = h.fleet.Status().Silent
	}
	if here {
		status := b.Status()
		answer.State, answer.Force = &status.State, status.Force
	}
	x.reply(http.StatusOK, encode(answer))
}

func (h *handler) noteOrder() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastOrder = time.Now()
}

func (h *handler) readOrder(x exchange) (o order, err error) {
	body, err := io.ReadAll(http.MaxBytesReader(x.w, x.r.Body, maxControlBody))
	if err != nil {
		return o, err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields() // A misspelt "scope" would send the order to the whole fleet.
	if err := decoder.Decode(&o); err != nil {
		return o, fmt.Errorf(`the body must be JSON such as {"id": "payments", "action": "trip"}: %w`, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return o, errors.New("the body must hold one JSON object and nothing after it")
	}
	tidy := func(word string) string { return strings.ToLower(strings.TrimSpace(word)) }
	o.Action, o.Scope = Action(tidy(string(o.Action))), tidy(o.Scope)
	switch {
	case o.ID == nil:
		return o, errors.New(`"id" is missing`)
	case !act.Valid(o.Action):
		return o, fmt.Errorf(`"action" must be trip, reset, force-open, force-closed or release, not %q`, o.Action)
	case o.Scope == "" && h.fleet != nil:
		o.Scope = scopeFleet
	case o.Scope == "":
		o.Scope = scopeInstance
	case o.Scope == scopeFleet && h.fleet == nil:
		return o, errors.New("this instance is in no fleet, so nothing was done")
	case o.Scope != scopeFleet && o.Scope != scopeInstance:
		return o, fmt.Errorf(`"scope" must be fleet or instance, not %q`, o.Scope)
	}
	return o, nil
}

// canTakeEffect reports whether some instance in the order's scope has a breaker
// that would heed it, and answers the request if not. b is this instance's, or nil.
func (h *handler) canTakeEffect(x exchange, o order, b *panel.Breaker) bool {
	// A force outlasts a spell of being disabled, so it can be lifted during one.
	if b != nil && (b.Status().Settings.Enabled || o.Action == Release) {
		return true
	}
	var unsure string
	if o.Scope == scopeFleet {
		view, err := h.views.after(x.r.Context(), time.Now())
		if err != nil || view.value.err != nil {
			unsure = " on this instance, and the rest of the fleet could not be reached"
		} else if view.value.byID[*o.ID] != nil {
			return true
		}
	}
	if b == nil {
		x.fail(http.StatusNotFound, "NotFound", fmt.Sprintf("there is no breaker %q%s", *o.ID, unsure))
	} else {
		x.fail(http.StatusConflict, "BreakerDisabled", fmt.Sprintf("calls bypass the circuit of %q, which has enabled = off%s", *o.ID, unsure))
	}
	return false
}
