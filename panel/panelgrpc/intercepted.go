package panelgrpc

import (
	"context"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/breakerpanel/breakerpanel/internal/balancer"
	"github.com/breakerpanel/breakerpanel/panel"
)

// rpcKind says whether an RPC streams, which gRPC does not tell a picker.
type rpcKind uint8

const (
	unknownKind rpcKind = iota
	unary
	streaming
)

// kinds has only methods that are linked into the program, so it is bounded.
var kinds sync.Map // of string to rpcKind

func kindOf(method string) rpcKind {
	if kind, ok := kinds.Load(method); ok {
		return kind.(rpcKind)
	}
	descriptor := descriptorOf(method)
	if descriptor == nil {
		return unknownKind
	}
	kind := unary
	if descriptor.IsStreamingClient() || descriptor.IsStreamingServer() {
		kind = streaming
	}
	kinds.Store(method, kind)
	return kind
}

// descriptorOf returns nil for a method that has no generated code.
func descriptorOf(method string) protoreflect.MethodDescriptor {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(methodName(method), "/", ".")))
	descriptor, _ := found.(protoreflect.MethodDescriptor)
	return descriptor
}

// intercepted is the context by which an interceptor tells the picker of its call.
type intercepted struct {
	context.Context
	panel      *panel.Panel
	id, method string
	kind       rpcKind
	route      balancer.Route
}

// forBalancer marks the context of a call through the breaker id, unless the program has no balancer.
func forBalancer(ctx context.Context, p *panel.Panel, id, method string, kind rpcKind) context.Context {
	if dependencies.last.Load() == 0 {
		return ctx
	}
	return &intercepted{Context: ctx, panel: p, id: id, method: method, kind: kind, route: balancer.Route{Caller: ctx}}
}

type interceptedKey struct{}

func (c *intercepted) Value(key any) any {
	if key == (interceptedKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// AfterFunc keeps the mark from hiding its parent's method of that name.
func (c *intercepted) AfterFunc(f func()) (stop func() bool) { return context.AfterFunc(c.Context, f) }

// interceptedOf ignores the mark of another RPC, from whose context this one's was made.
func interceptedOf(ctx context.Context, method string) *intercepted {
	if c, ok := ctx.Value(interceptedKey{}).(*intercepted); ok && c.method == method {
		return c
	}
	return nil
}

// passed reports whether this interceptor, or one around it, is that of d. c may be nil.
func (c *intercepted) passed(d dependency) bool {
	return c != nil && (c.panel == d.panel && c.id == d.breaker.ID() || interceptedOf(c.Context, c.method).passed(d))
}
