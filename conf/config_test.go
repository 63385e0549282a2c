package conf_test

import (
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
)

func TestDemo(t *testing.T) {
	cfg, err := conf.Demo()
	if err != nil {
		t.Fatal(err)
	}
	if s := cfg.Settings("user-repository-breaker"); s.MaxFailures != 3 || s.CallTimeout != 5*time.Second || cfg.MaxBreakers() != 10000 {
		t.Errorf("got %+v", s)
	}
}
