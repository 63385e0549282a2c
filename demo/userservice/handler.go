package userservice

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/breakerpanel/breakerpanel/panel/panelgin"
)

// Problem is the body of an error reply.
type Problem struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

// Register adds GET /user/:id to a router.
func Register(router gin.IRoutes, s *Service) { router.GET("/user/:id", s.serveUser) }

func (s *Service) serveUser(c *gin.Context) {
	id, err := strconv.ParseInt(c.Param("id"), 10, 64)
	if errors.Is(err, strconv.ErrSyntax) { // A number too large is clamped, and is no user's.
		c.JSON(http.StatusBadRequest, Problem{"BadRequest", "the user id must be a whole number"})
		return
	}
	// The request's context, not c: gin reuses c once this handler has returned,
	// and the call's function may outlive it.
	user, err := s.User(c.Request.Context(), id)
	switch {
	case err == nil:
		c.JSON(http.StatusOK, user)
	case panelgin.Abort(c, err):
	case errors.Is(err, ErrUserNotFound):
		c.JSON(http.StatusNotFound, Problem{"UserNotFound", ErrUserNotFound.Error()})
	default:
		c.JSON(http.StatusInternalServerError, Problem{"DatabaseDown", ErrDatabaseDown.Error()})
	}
}
