package hocon_test

import (
	"fmt"
	"log"

	"github.com/knadh/koanf/providers/rawbytes"
	"github.com/knadh/koanf/v2"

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

func ExampleParser() {
	text := []byte("port = 80, web { port = ${port} }")

	k := koanf.New(".")
	if err := k.Load(rawbytes.Provider(text), hocon.Parser()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(k.Int("web.port"))

	written, err := k.Marshal(hocon.Parser())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(written))
	// Output:
	// 80
	// {
	//   "port": 80,
	//   "web": {
	//     "port": 80
	//   }
	// }
}
