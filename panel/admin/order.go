package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/breakerpanel/breakerpanel/internal/act"
)

const (
	maxControlBody = 16 << 10

	scopeInstance = "instance"
	scopeFleet    = "fleet"
)

type order struct {
	ID     *string `json:"id"` // "" is an id too
	Action Action  `json:"action"`
	Scope  string  `json:"scope"`
	// Instance is the name or key of the only instance that may obey.
	Instance string `json:"instance,omitempty"`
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
	case o.Instance != "" && o.Scope == scopeFleet:
		return o, errors.New(`an order that names an "instance" cannot have the scope fleet`)
	case o.Scope == "" && h.fleet != nil && o.Instance == "":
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
