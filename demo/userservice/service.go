package userservice

import (
	"context"

	"github.com/breakerpanel/breakerpanel/panel"
)

// BreakerID is the breaker that every repository call goes through.
const BreakerID = "user-repository-breaker"

// ErrorNames lets a configuration name this package's errors, by the class
// names that they have in Lagom's recipe.
func ErrorNames() []panel.Option {
	return []panel.Option{
		panel.WithError("UserNotFoundException", ErrUserNotFound),
		panel.WithError("DatabaseDownException", ErrDatabaseDown),
	}
}

// Service is the repository behind its breaker.
type Service struct {
	repository *Repository
	breaker    *panel.Breaker
}

// NewService returns a service whose breaker comes from p.
func NewService(p *panel.Panel, repository *Repository) *Service {
	return &Service{repository: repository, breaker: p.Breaker(BreakerID)}
}

// User returns a user. The result comes back through Call, not through a
// captured variable: after a timeout, Find may still be running.
func (s *Service) User(ctx context.Context, id int64) (User, error) {
	return panel.Call(ctx, s.breaker, func(ctx context.Context) (User, error) {
		return s.repository.Find(ctx, id)
	})
}
