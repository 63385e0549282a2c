package conf_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/breakerpanel/breakerpanel/conf"
)

// FuzzLoad checks that any file gives settings that a breaker can run on, or an
// error that names the file.
func FuzzLoad(f *testing.F) {
	names := []string{"every-key.conf", "hystrix.conf", "hystrix.json", "hystrix.properties", "hystrix.yml", "breakers.toml", "resilience4j.yml"}
	for i, name := range names {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(uint8(i), string(text))
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, format uint8, text string) {
		if strings.Contains(text, "include") {
			t.Skip("would read other files")
		}
		file := write(t, filepath.Join(folder, names[int(format)%len(names)]), text)
		cfg, err := conf.Load(file)
		if err != nil {
			expectError(t, err, file)
			return
		}
		cfg.Warnings()
		for _, id := range append(cfg.IDs(), "other") {
			cfg.Explain(id)
			s := cfg.Settings(id)
			for _, count := range []*int{&s.MaxFailures, &s.MaxConcurrentCalls} {
				if *count == conf.Auto {
					*count = 0
				}
			}
			if min(s.WindowBuckets, s.LatencyBuckets, s.HalfOpenProbes, s.SuccessThreshold, s.MinimumCalls, s.MaxAttempts) < 1 ||
				min(s.MaxFailures, s.MaxConcurrentCalls, s.MaxQueuedCalls, s.MaxConcurrentFallbacks, s.BatchSize) < 0 ||
				s.CallTimeout < 0 && s.CallTimeout != conf.Auto || s.ResetTimeout <= 0 && s.ResetTimeout != conf.Auto || s.Window < time.Duration(s.WindowBuckets)*time.Millisecond {
				t.Errorf("%q has %+v", id, s)
			}
		}
	})
}
