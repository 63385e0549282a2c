package panelgin_test

import (
	"net/http"
	"testing"

	"github.com/gin-gonic/gin"

	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelgin"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

func route(handlers ...gin.HandlerFunc) http.Handler {
	e := gin.New()
	e.Any("/", handlers...)
	return e
}

func TestAGuardedRouteIsLikeABareOne(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		bare := at.ServeTLS(t, route(gin.WrapF(at.Scripted)), http2)
		for _, settings := range at.Transparent {
			guarded := at.ServeTLS(t, route(panelgin.Middleware(at.New(t, settings).Panel, at.ID), gin.WrapF(at.Scripted)), http2)
			at.Compare(t, at.Transcripts(bare.Client().Transport, bare.URL), at.Transcripts(guarded.Client().Transport, guarded.URL))
		}
	})
}

func TestInTroubleNoWriteRunsTwiceAndNoCutReplyLooksWhole(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		r, ledger := at.New(t, at.Troubled), new(at.Ledger)
		server := at.ServeTLS(t, route(gin.RecoveryWithWriter(nil), panelgin.Middleware(r.Panel, "server"), func(c *gin.Context) {
			ledger.Handler(c.Writer, c.Request, func(err error) { panelgin.Abort(c, err) })
		}), http2)
		r.TroubleHTTP(ledger, server, panelhttp.Transport(r.Panel, at.ID, server.Client().Transport))
	})
}
