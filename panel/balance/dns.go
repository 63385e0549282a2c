package balance

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// DNS has a backend for each IPv4 and IPv6 address of the host in host:port. It
// asks [net.DefaultResolver] every 5 s while there are requests. If the query for
// only one kind of address fails, the last addresses of that kind stand.
func DNS(hostPort string) Source {
	var last atomic.Pointer[[]string]
	return func(ctx context.Context) ([]string, time.Duration, error) {
		host, port, err := net.SplitHostPort(hostPort)
		if err != nil {
			return nil, 0, err
		}
		ips, err := net.DefaultResolver.LookupHost(ctx, host)
		if err != nil {
			return nil, 0, err
		}
		if before := last.Load(); before != nil {
			ips = slices.Concat(ips, leftOutByFailure(ctx, host, *before, ips))
		}
		last.Store(&ips)
		addresses := make([]string, len(ips))
		for i, ip := range ips {
			addresses[i] = net.JoinHostPort(ip, port)
		}
		return addresses, 0, nil
	}
}

// leftOutByFailure returns the earlier addresses of a family that an answer lacks, unless the
// name server confirms that they have gone. A resolver hides the failure of one of its two queries.
func leftOutByFailure(ctx context.Context, host string, before, now []string) []string {
	missing := slices.DeleteFunc(slices.Clone(before), func(old string) bool {
		return slices.ContainsFunc(now, func(ip string) bool { return familyOf(ip) == familyOf(old) })
	})
	if len(missing) == 0 {
		return nil
	}
	_, err := net.DefaultResolver.LookupIP(ctx, familyOf(missing[0]), host)
	if failure, ok := errors.AsType[*net.DNSError](err); err == nil || ok && !failure.IsNotFound {
		return missing
	}
	return nil
}

func familyOf(ip string) string {
	if strings.Contains(ip, ":") {
		return "ip6"
	}
	return "ip4"
}
