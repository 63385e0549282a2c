// Package koanf_test loads HOCON through one of koanf's providers. It is in a
// module of its own because each provider is a module that users need not have.
package koanf_test

import (
	"fmt"
	"log"

	"github.com/knadh/koanf/providers/rawbytes"
	"github.com/knadh/koanf/v2"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

func Example() {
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
