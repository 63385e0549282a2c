package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/breakerpanel/breakerpanel/internal/describe"
	"github.com/breakerpanel/breakerpanel/panel"
)

// snapshot is the panel at one moment. Each form of it is rendered when it is
// first wanted, and once for all who want it.
type snapshot struct {
	current, overview rendering
	hystrix           func() []byte
}

// rendering is a text that differs for those who carry the token.
type rendering func(trusted bool) []byte

func renderOnce(render rendering) rendering {
	public := sync.OnceValue(func() []byte { return render(false) })
	full := sync.OnceValue(func() []byte { return render(true) })
	return func(trusted bool) []byte {
		if trusted {
			return full()
		}
		return public()
	}
}

func (h *handler) takeSnapshot(context.Context) *snapshot {
	now, enabled := time.Now(), describe.Enabled(h.panel.Statuses())
	used := slices.DeleteFunc(slices.Clone(enabled), func(s *panel.Status) bool { return s.FirstUse == 0 })
	return &snapshot{
		current:  renderOnce(func(trusted bool) []byte { return renderCurrent(used, trusted) }),
		overview: renderOnce(func(trusted bool) []byte { return encode(h.instanceOverview(now, enabled, trusted)) }),
		hystrix:  sync.OnceValue(func() []byte { return renderHystrix(used) }),
	}
}
