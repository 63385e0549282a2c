package hocon_test

import (
	"fmt"
	"log"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

func ExampleLoad() {
	root, err := hocon.Load(
		hocon.Text("base.conf", []byte("db { timeout = 5 seconds, hosts = [a] }")),
		hocon.Text("prod.conf", []byte("db.hosts += b")),
	)
	if err != nil {
		log.Fatal(err)
	}
	timeout := root.Get("db", "timeout")
	d, err := timeout.Duration()
	fmt.Println(d, err, timeout.Origin())
	fmt.Println(root.Get("db", "hosts").Strings())
	// Output:
	// 5s <nil> base.conf:1
	// [a b] <nil>
}

// Koanf calls Unmarshal with the bytes of any provider, as in
// k.Load(file.Provider("application.conf"), hocon.Parser()).
func ExampleParser() {
	values, err := hocon.Parser().Unmarshal([]byte("port = 80, web { port = ${port} }"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(values)
	// Output: map[port:80 web:map[port:80]]
}
