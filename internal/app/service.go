package app

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// Service submits, steers, lists and watches runs. It is safe for concurrent use.
// A run is named by its id or its name, and the empty text is the latest run.
type Service struct {
	env *engine.Env
	say func(*msg.Message)
	// stopRequested is called after RequestStop.
	stopRequested func()
	hosts         hostNames
}

// NewService returns a service on that world. say gets the remarks that go beside an answer.
func NewService(env *engine.Env, say func(*msg.Message)) *Service {
	return &Service{env: env, say: say, stopRequested: func() {}, hosts: noHostNames{}}
}

// Command steers the call that drives a run. A front end makes commands of signals, for example.
type Command = engine.Command

// The commands, which package engine describes.
const (
	Interrupt = engine.Interrupt
	Hangup    = engine.Hangup
	Leave     = engine.Leave
)

// UntilCommand returns a context that ends with the next of those commands.
func UntilCommand(ctx context.Context, commands <-chan Command) (context.Context, context.CancelFunc) {
	return engine.UntilCommand(ctx, commands)
}

// SteeredBy returns a service whose calls obey those commands.
func (s *Service) SteeredBy(commands <-chan Command) *Service {
	return s.with(func(env *engine.Env) { env.Commands = commands })
}

// Showing returns a service whose calls send their events there.
func (s *Service) Showing(show func(event.Event)) *Service {
	return s.with(func(env *engine.Env) { env.Show = show })
}

// OnStopRequest returns a service that calls wake after each [Service.RequestStop].
func (s *Service) OnStopRequest(wake func()) *Service {
	changed := *s
	changed.stopRequested = wake
	return &changed
}

// OnEntered returns a service that calls entered when a run or a sweep that it was asked for has passed preflight, and is in the ledger.
func (s *Service) OnEntered(entered func(id string)) *Service {
	return s.with(func(env *engine.Env) { env.Entered = entered })
}

// WithoutEvents returns a service whose calls show nothing and say nothing.
func (s *Service) WithoutEvents() *Service {
	quiet := s.Showing(func(event.Event) {})
	quiet.say = func(*msg.Message) {}
	return quiet
}

// under returns a service for which that configuration is the one in force.
func (s *Service) under(path string) *Service {
	return s.with(func(env *engine.Env) {
		env.Config = func(own string) (*config.Config, error) { return s.env.Config(cmp.Or(own, path)) }
	})
}

func (s *Service) with(change func(*engine.Env)) *Service {
	changed, env := *s, *s.env
	change(&env)
	changed.env = &env
	return &changed
}

// Now is the time by the service's clock.
func (s *Service) Now() time.Time { return s.env.Now() }
