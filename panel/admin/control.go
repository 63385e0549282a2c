package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/act"
	"github.com/breakerpanel/breakerpanel/internal/idtext"
	"github.com/breakerpanel/breakerpanel/panel/fleet/ops"
)

// fleetTimeout bounds each request to the fleet.
const fleetTimeout = 3 * time.Second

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
	other, ok := h.targetOf(x, o)
	if !ok || !h.canTakeEffect(x, o, other) {
		return
	}
	// An order that has begun is not dropped because its sender hung up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(x.r.Context()), fleetTimeout)
	defer cancel()
	err = h.carryOut(ctx, o, other)
	h.noteOrder()

	log := h.panel.Logger().With("breaker", *o.ID, "action", string(o.Action), "scope", o.Scope, "remote", x.r.RemoteAddr)
	if other.Name != "" {
		log = log.With("instance", other.Name)
	}
	switch {
	case err == nil:
		log.Info("breaker control")
		x.reply(http.StatusOK, encode(h.receiptFor(x.r.Context(), o, other)))
		return
	case errors.Is(err, ops.ErrNotSent):
		x.refuseInstance(err.Error())
	case other.Name != "":
		x.fail(http.StatusBadGateway, "FleetUnreachable", fmt.Sprintf("%s may or may not have been done: %v", o.Action, err))
	default:
		x.fail(http.StatusBadGateway, "FleetUnreachable",
			fmt.Sprintf("%s was applied to this instance, but could not be confirmed on the whole fleet: %v (this instance is %s)", o.Action, err, h.self().Name))
	}
	log.Error("breaker control did not reach the fleet", "error", err)
}

func (h *handler) carryOut(ctx context.Context, o order, other member) error {
	id := idtext.Decode(*o.ID)
	switch {
	case other.Name != "":
		return h.relay.ControlInstance(ctx, other.key(), id, o.Action)
	case o.Scope == scopeFleet:
		return h.fleet.Control(ctx, id, o.Action)
	}
	act.Apply(o.Action, h.panel.Breaker(id))
	return nil
}

func (h *handler) noteOrder() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastOrder = time.Now()
}

// targetOf returns the other instance that an order names, or zero if it names this
// one or none. If the order cannot reach that instance, it answers the request.
func (h *handler) targetOf(x exchange, o order) (other member, ok bool) {
	self := h.self()
	if o.Instance == "" || o.Instance == self.key() {
		return member{}, true
	}
	if h.fleet != nil {
		if view := h.freshView(x.r.Context()); view != nil {
			other, ok = view.find(o.Instance)
		} else {
			other, ok = self, self.is(o.Instance)
		}
	}
	switch {
	case ok && other.key() == self.key():
		return member{}, true
	case ok && !other.Silent && h.relay != nil:
		return other, true
	}
	x.refuseInstance(fmt.Sprintf("the order is for the instance %.200q, which is unknown or out of reach here", o.Instance))
	return member{}, false
}

func (x exchange) refuseInstance(why string) {
	x.fail(http.StatusConflict, "WrongInstance", "nothing was done: "+why)
}

// canTakeEffect reports whether some instance in the order's scope has a breaker
// that would heed it, and answers the request if not. An id that the settings
// name has one as soon as it is controlled.
func (h *handler) canTakeEffect(x exchange, o order, other member) bool {
	id, config := idtext.Decode(*o.ID), h.panel.Config()
	known, enabled := config.Configured(id), config.Settings(id).Enabled
	if b, ok := h.panel.Lookup(id); ok && other.Name == "" {
		known, enabled = true, b.Status().Settings.Enabled
	}
	// A disabled breaker keeps its force, so it can still be released.
	if known && (enabled || o.Action == Release) {
		return true
	}
	var unsure string
	if o.Scope == scopeFleet || other.Name != "" {
		if view := h.freshView(x.r.Context()); view == nil {
			unsure = " on this instance, and the rest of the fleet could not be reached"
		} else if view.breaker(*o.ID, other) != nil {
			return true
		}
	}
	if known {
		x.fail(http.StatusConflict, "BreakerDisabled", fmt.Sprintf("calls bypass the circuit of %q, which has enabled = off%s", *o.ID, unsure))
	} else {
		x.fail(http.StatusNotFound, "NotFound", fmt.Sprintf("there is no breaker %q%s", *o.ID, unsure))
	}
	return false
}
