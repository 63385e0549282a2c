package demo

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/breakerpanel/breakerpanel/demo/userservice"
	"github.com/breakerpanel/breakerpanel/panel"
	"github.com/breakerpanel/breakerpanel/panel/panelprom"
)

// drainTime is how long requests under way get at shutdown.
const drainTime = 15 * time.Second

func routes(p *panel.Panel, service *userservice.Service, status http.Handler) http.Handler {
	router := gin.New()
	router.ForwardedByClientIP = false
	router.Use(gin.Recovery())
	userservice.Register(router, service)

	router.Any("/_status/circuit-breaker/*path", gin.WrapH(status))
	router.Any("/hystrix.stream", gin.WrapH(status))

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(panelprom.NewCollector(p),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	router.GET("/metrics", gin.WrapH(promhttp.HandlerFor(metrics, promhttp.HandlerOpts{})))

	router.GET("/", func(c *gin.Context) { c.Redirect(http.StatusFound, "/_status/circuit-breaker/") })
	router.NoRoute(func(c *gin.Context) {
		c.JSON(http.StatusNotFound, userservice.Problem{Name: "NotFound", Detail: "try GET /user/7"})
	})
	return router
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, logger *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       15 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	logger.Info("shutting down")
	draining, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	defer server.Close()
	return server.Shutdown(draining)
}
