package panelgin_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/gin-gonic/gin"

	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelgin"
)

func Example() {
	p, err := panel.New(nil)
	if err != nil {
		log.Panic(err)
	}
	defer p.Close()
	router := gin.New()
	placeOrder := func(context.Context) error { return nil }

	router.Use(panelgin.Middleware(p, "api"))
	router.POST("/orders", func(c *gin.Context) {
		err := p.Breaker("warehouse").Do(c.Request.Context(), placeOrder)
		if err != nil && !panelgin.Abort(c, err) {
			c.AbortWithStatus(http.StatusInternalServerError)
		}
	})

	p.Breaker("warehouse").Force(panel.ForceOpen)
	reply := httptest.NewRecorder()
	router.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/orders", nil))
	fmt.Println(reply.Code, reply.Body)
	// Output: 503 {"name":"CircuitBreakerOpen","detail":"circuit breaker is open"}
}
