package panelhttp_test

import (
	"net/http"
	"testing"

	at "github.com/breakerpanel/breakerpanel/panel/internal/adaptertest"
	"github.com/breakerpanel/breakerpanel/panel/panelhttp"
)

func TestAWrappedClientAndServerAreLikeBareOnes(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		for _, settings := range at.Transparent {
			bare := at.ServeTLS(t, http.HandlerFunc(at.Scripted), http2)
			want := at.Transcripts(bare.Client().Transport, bare.URL)
			at.Compare(t, want, at.Transcripts(panelhttp.Transport(at.New(t, settings).Panel, at.ID, bare.Client().Transport), bare.URL))
			guarded := at.ServeTLS(t, panelhttp.Middleware(at.New(t, settings).Panel, at.ID)(bare.Config.Handler), http2)
			at.Compare(t, want, at.Transcripts(guarded.Client().Transport, guarded.URL))
		}
	})
}

func TestInTroubleNoWriteRunsTwiceAndNoCutReplyLooksWhole(t *testing.T) {
	at.EachProtocol(t, func(t *testing.T, http2 bool) {
		r, ledger := at.New(t, at.Troubled), new(at.Ledger)
		server := at.ServeTLS(t, panelhttp.Middleware(r.Panel, "server")(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			ledger.Handler(w, req, func(err error) { panelhttp.WriteError(w, err) })
		})), http2)
		r.TroubleHTTP(ledger, server, panelhttp.Transport(r.Panel, at.ID, server.Client().Transport))
	})
}
