package panelgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelgrpc"
)

func Example_client() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	target, credentials := "127.0.0.1:0", insecure.NewCredentials()

	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(credentials),
		grpc.WithChainUnaryInterceptor(panelgrpc.UnaryClientInterceptor(p, "orders")),
		grpc.WithChainStreamInterceptor(panelgrpc.StreamClientInterceptor(p, "orders")))
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()

	p.Breaker("orders").Force(panel.ForceOpen)
	err = conn.Invoke(context.Background(), "/shop.Orders/Get", nil, nil)
	fmt.Println(status.Code(err), errors.Is(err, panel.ErrOpen))
	// Output: Unavailable true
}

func Example_server() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()

	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(panelgrpc.UnaryServerInterceptor(p, "api", panelgrpc.PerMethod())),
		grpc.ChainStreamInterceptor(panelgrpc.StreamServerInterceptor(p, "api", panelgrpc.PerMethod())))
	defer server.Stop()
}

func ExampleWithBalancer() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	credentials := insecure.NewCredentials()

	conn, err := grpc.NewClient("dns:///orders.internal:50051", grpc.WithTransportCredentials(credentials),
		panelgrpc.WithBalancer(p, "orders"),
		grpc.WithChainUnaryInterceptor(panelgrpc.UnaryClientInterceptor(p, "orders")),
		grpc.WithChainStreamInterceptor(panelgrpc.StreamClientInterceptor(p, "orders")))
	if err != nil {
		log.Panic(err)
	}
	defer conn.Close()
}

func ExampleBalancerPolicy() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()

	option := grpc.WithDefaultServiceConfig(`{
		"loadBalancingConfig": [` + panelgrpc.BalancerPolicy(p, "orders") + `],
		"methodConfig": [{"name": [{}], "waitForReady": true}]}`)
	conn, err := grpc.NewClient("127.0.0.1:0", grpc.WithTransportCredentials(insecure.NewCredentials()), option)
	fmt.Println(err, conn.Close())
	// Output: <nil> <nil>
}
