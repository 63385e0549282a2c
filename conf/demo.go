package conf

import (
	_ "embed"

	"github.com/breakerpanel/breakerpanel/internal/democonf"
)

//go:embed application.conf
var applicationConf string

func init() {
	democonf.Load = func() (any, error) { return parse("application.conf", applicationConf) }
}
