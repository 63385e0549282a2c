package answer

import (
	"reflect"

	"github.com/breakerpanel/breakerpanel/internal/errtext"
)

// The status codes of gRPC that are not ordinary answers. Connect has the same.
const (
	grpcCanceled          = 1
	grpcUnknown           = 2
	grpcDeadlineExceeded  = 4
	grpcResourceExhausted = 8
	grpcAborted           = 10
	grpcInternal          = 13
	grpcUnavailable       = 14
	grpcDataLoss          = 15
)

// OfGRPC judges a status of gRPC or Connect.
func OfGRPC(code uint32, message string) Kind {
	switch code {
	case grpcCanceled:
		return Irrelevant
	case grpcAborted:
		return Conflict
	case grpcResourceExhausted, grpcInternal:
		// gRPC and connect-go themselves use these codes for a message or a header that they will not carry.
		if errtext.HasPrefix(message, "trying to send message larger than max", "grpc: received message larger than max",
			"grpc: received message after decompression larger than max", "grpc: message after decompression larger than max",
			"grpc: error while marshaling", "grpc: Compressor is not installed", "SendMsg called after CloseSend",
			"header key ", "there is an empty key in the header", "header list size to send violates",
			"message size ", "compressed message size ", "message is larger than configured max") {
			return Irrelevant
		}
		if code == grpcResourceExhausted {
			return Overloaded
		}
		return Failure
	case grpcUnknown, grpcDeadlineExceeded, grpcUnavailable, grpcDataLoss:
		return Failure
	}
	return Ordinary
}

// grpcReader knows the errors that have a gRPC status, and those of Connect. Their
// methods return types of those libraries, so only reflection can call them. The
// names are constants, which lets the linker go on dropping other methods.
func grpcReader(err error) reader {
	if typeBehind(err).PkgPath() == "connectrpc.com/connect" {
		return func(err error) Kind { return ofStatus(reflect.ValueOf(err)) }
	}
	if !isGetter(reflect.ValueOf(err).MethodByName("GRPCStatus")) {
		return nil
	}
	return func(err error) Kind { return ofStatus(reflect.ValueOf(err).MethodByName("GRPCStatus").Call(nil)[0]) }
}

func ofStatus(status reflect.Value) Kind {
	s, ok := status.Interface().(interface{ Message() string })
	getCode := status.MethodByName("Code")
	if !ok || !isGetter(getCode) {
		return Unknown
	}
	// An error with the code OK has no status at all.
	if code := getCode.Call(nil)[0]; code.CanUint() && code.Uint() != 0 {
		return OfGRPC(uint32(code.Uint()), s.Message())
	}
	return Unknown
}

func isGetter(method reflect.Value) bool {
	return method.IsValid() && method.Type().NumIn() == 0 && method.Type().NumOut() == 1
}
