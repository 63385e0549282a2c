package admin_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/admin"
)

func ExampleHandler() {
	p, err := panel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	status := admin.Handler(p, admin.WithToken(os.Getenv("PANEL_ADMIN_TOKEN")))
	mux := http.NewServeMux()
	mux.Handle("/_status/circuit-breaker/", status)
	mux.Handle("/hystrix.stream", status) // where Hystrix's tools look

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/_status/circuit-breaker/current", nil))
	fmt.Println(w.Code, w.Body)
	// Output: 200 []
}
