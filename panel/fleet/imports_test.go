package fleet_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestFleetAndAdminDoNotLinkEachOther(t *testing.T) {
	t.Parallel()
	for dir, unwanted := range map[string]string{".": "/panel/admin", "../admin": "github.com/nats-io/"} {
		linked := string(must(exec.Command("go", "list", "-deps", dir).Output()))
		if !strings.Contains(linked, "/panel\n") || strings.Contains(linked, unwanted) {
			t.Errorf("%s should link panel and not %s:\n%s", dir, unwanted, linked)
		}
	}
}
