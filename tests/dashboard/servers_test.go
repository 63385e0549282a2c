package dashboard_test

import (
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/breakerpanel/breakerpanel/internal/natsembed"
	"github.com/breakerpanel/breakerpanel/internal/servertest"
)

// nginx takes the services by turns, with its defaults but for the given directives. It returns its URL.
func nginx(t *testing.T, directives string, services ...*httptest.Server) string {
	program, dir, port := servertest.Program(t, "NGINX", "/usr/sbin/nginx"), t.TempDir(), servertest.FreePort(t)
	var upstream, temporary string
	for _, service := range services {
		upstream += fmt.Sprintf("server %s;", service.Listener.Addr())
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		temporary += kind + "_temp_path " + kind + ";"
	}
	config := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off; %s
			limit_req_zone $binary_remote_addr zone=slow:1m rate=2r/s;
			upstream service { %s }
			server { listen 127.0.0.1:%d; location / { proxy_pass http://service; %s } }
		}`, temporary, upstream, port, directives)
	file := filepath.Join(dir, "nginx.conf")
	if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	servertest.Start(t, port, program, "-p", dir, "-c", file, "-e", "stderr")
	return fmt.Sprint("http://127.0.0.1:", port)
}

// natsCluster starts three servers that know each other.
func natsCluster(t *testing.T) (servers []*natsembed.Server) {
	var routes []*url.URL
	var ports []int
	for len(ports) < 3 {
		if port := servertest.FreePort(t); !slices.Contains(ports, port) {
			ports, routes = append(ports, port), append(routes, &url.URL{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", port)})
		}
	}
	for i, port := range ports {
		s, err := natsembed.StartWith(&server.Options{
			ServerName: fmt.Sprint("nats-", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(),
			Cluster: server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}, Routes: slices.Clone(routes),
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.Close)
		servers = append(servers, s)
	}
	return servers
}
