package conf_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
	"github.com/breakerpanel/breakerpanel/panel"
)

func ExampleParse() {
	cfg, err := conf.Parse(`circuit-breaker {
		payments.max-failures = 3
		"payments/refund".call-timeout = 30s
	}`)
	if err != nil {
		log.Fatal(err)
	}
	refund := cfg.Settings("payments/refund")
	fmt.Println(refund.MaxFailures, refund.CallTimeout, refund.ResetTimeout)
	// Output: 3 30s 15s
}

func ExampleFromMap() {
	cfg, err := conf.FromMap(map[string]any{ // as from koanf's Raw or viper's AllSettings
		"port":           8080,
		"circuitbreaker": map[string]any{"payments": map[string]any{"maxfailures": 3}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cfg.Settings("payments").MaxFailures)
	// Output: 3
}

func ExampleConfig_Explain() {
	cfg, err := conf.Parse(`circuit-breaker.payments.max-failures = 3`)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg, panel.WithDefaults("payments", func(s *conf.Settings) {
		s.CallTimeout = 2 * time.Second
		s.MaxFailures = 5
	}))
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	for _, e := range p.Config().Explain("payments") {
		if e.Key == "call-timeout" || e.Key == "max-failures" {
			fmt.Println(e.Key, e.Text, e.Source)
		}
	}
	// Output:
	// call-timeout 2s code
	// max-failures 3 config:1
}

func ExampleWatch() {
	files := []string{"application.conf"}
	cfg, err := conf.Load(files...)
	if err != nil {
		log.Fatal(err)
	}
	p, err := panel.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go conf.Watch(ctx, slog.Default(), p.Reload, files...)
}
