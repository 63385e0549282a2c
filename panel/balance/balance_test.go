package balance_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"

	"github.com/breakerpanel/breakerpanel/panel/balance"
)

const failA = "fail A"

// serveDNS makes net.DefaultResolver ask a name server on the loopback interface,
// which gives these addresses for any name. With failA among them, it fails every query for IPv4.
func serveDNS(t *testing.T, addresses ...string) {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	before := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = before; server.Close() })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
	go func() {
		const header, typeA, serverFailure = 12, 1, 2
		for query := make([]byte, 512); ; {
			_, client, err := server.ReadFrom(query)
			if err != nil {
				return
			}
			end := header + bytes.IndexByte(query[header:], 0) + 5 // The name's last byte, its type and its class.
			reply := slices.Concat(query[:2], []byte{0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[header:end])
			wantsA := binary.BigEndian.Uint16(query[end-4:]) == typeA
			for _, address := range addresses {
				if address == failA {
					if wantsA {
						reply[3] |= serverFailure
					}
				} else if ip := netip.MustParseAddr(address); ip.Is4() == wantsA {
					reply[7]++
					reply = slices.Concat(reply, []byte{0xc0, header}, query[end-4:end], []byte{0, 0, 0, 1, 0, byte(ip.BitLen() / 8)}, ip.AsSlice())
				}
			}
			_, _ = server.WriteTo(reply, client)
		}
	}()
}

func TestDNSGivesEveryAddressOfAName(t *testing.T) {
	serveDNS(t, "127.0.0.1", "127.0.0.2", "::1")
	addresses, _, err := balance.DNS("search.test.:8080")(t.Context())
	if slices.Sort(addresses); err != nil || fmt.Sprint(addresses) != "[127.0.0.1:8080 127.0.0.2:8080 [::1]:8080]" {
		t.Fatal(addresses, err)
	}
	serveDNS(t)
	if addresses, _, err := balance.DNS("search.test.:8080")(t.Context()); err == nil {
		t.Fatal(addresses)
	}
}

func TestDNSKeepsTheAddressesOfAFamilyWhoseQueryFails(t *testing.T) {
	source := balance.DNS("search.test.:80")
	for _, step := range []struct {
		served []string
		want   string
	}{
		{[]string{failA, "::1"}, "[[::1]:80]"},
		{[]string{"127.0.0.1", "::1"}, "[127.0.0.1:80 [::1]:80]"},
		{[]string{failA, "::1"}, "[127.0.0.1:80 [::1]:80]"},
		{[]string{failA, "::1"}, "[127.0.0.1:80 [::1]:80]"},
		{[]string{"::1"}, "[[::1]:80]"},
		{[]string{"127.0.0.2"}, "[127.0.0.2:80]"},
	} {
		serveDNS(t, step.served...)
		addresses, _, err := source(t.Context())
		if slices.Sort(addresses); err != nil || fmt.Sprint(addresses) != step.want {
			t.Fatal(step, addresses, err)
		}
	}
}
