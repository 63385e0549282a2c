package panelgrpc

import (
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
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

func methodName(method string) string { return strings.TrimPrefix(method, "/") }

func isIdempotent(method string) bool {
	return idempotencyOf(method) != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

func idempotencyOf(method string) descriptorpb.MethodOptions_IdempotencyLevel {
	descriptor := descriptorOf(method)
	if descriptor == nil {
		return descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	}
	options, _ := descriptor.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel()
}

func isHealthCheck(method string) bool {
	return strings.HasPrefix(methodName(method), "grpc.health.v1.Health/")
}
