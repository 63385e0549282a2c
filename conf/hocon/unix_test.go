//go:build linux || darwin

package hocon_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/breakerpanel/breakerpanel/conf/hocon"
)

func TestPipesAndDevicesAreRefused(t *testing.T) {
	inFolder(t, nil)
	if err := errors.Join(syscall.Mkfifo("pipe.conf", 0o600), os.Symlink("/dev/zero", "zero.conf")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"pipe.conf", "zero.conf"} {
		_, err := hocon.Load(hocon.File(name))
		wantError(t, err, name+": not a regular file")
		_, err = load(`include "` + name + `"`)
		wantError(t, err, "test.conf:1: cannot include")
	}
}

func TestIncludesThroughLinks(t *testing.T) {
	inFolder(t, map[string]string{"real/conf/a.conf": `include "../b.conf"`, "real/b.conf": "b = 1", "loop.conf": `include "same.conf"`})
	if err := errors.Join(os.Symlink("real/conf", "link"), os.Symlink("loop.conf", "same.conf")); err != nil {
		t.Fatal(err)
	}
	root, err := hocon.Load(hocon.File("link/a.conf"))
	if err != nil {
		t.Fatal(err)
	}
	wantJSON(t, root, `{"b": 1}`)
	_, err = hocon.Load(hocon.File("loop.conf"))
	wantError(t, err, "loop.conf:1: cycle of includes")
}
