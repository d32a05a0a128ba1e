// Package app is what snipe can do, for any front end. The command line, the daemon and the page parse a request,
// call this package, and show the answer; none of them touches the engine or the ledger.
//
// [App] wires the real world together. [Service] submits, steers, lists and watches runs.
// [Markets], [Prices], [Servers], [Logins], [Providers] and [Schedules] hold the rest.
package app

import (
	"context"
	"os"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine/drivers"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// Options say where snipe's files are, and how it reaches its user.
type Options struct {
	// ConfigPath and Home override the usual places.
	ConfigPath, Home string
	// TracePath, if set, is the file that records the exchanges with markets.
	TracePath string
	Getenv    func(string) string
	Drivers   provider.Registry
	// Simulated is set for the demo, whose machines are this computer and end with this process.
	Simulated bool

	Lang msg.Lang
	// Show renders a run's event, and Say a remark beside an answer. Both are called concurrently.
	Show func(event.Event)
	Say  func(*msg.Message)
	// Confirm asks a question whose default is no. It is nil if nobody is there to ask.
	Confirm func(context.Context, *msg.Message) bool
	// AskForLogin puts a question of ssh's to the user, and returns an error if nobody answers. It may be nil, and is called concurrently.
	AskForLogin func(context.Context, LoginPrompt) (string, error)
}

// LoginPrompt is a question that ssh asks during a login.
type LoginPrompt = remote.Prompt

// SystemOptions returns options with this process's variables, the built-in drivers and the plug-ins.
func SystemOptions() Options { return Options{Getenv: os.Getenv, Drivers: drivers.All()} }

// App is snipe on this computer. It opens nothing until that is needed, and must be closed.
type App struct {
	options Options
	// foreground is set if a job on this computer is to be this process's child.
	foreground *agent.Foreground
	person     remote.Person
	closers    []func()
}

// New returns an App.
func New(options Options) *App {
	return &App{options: options, person: remote.Person{Ask: options.AskForLogin, Tell: options.Say}}
}

// Close closes all that was opened.
func (a *App) Close() {
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
	a.closers = nil
}

// Runs returns the service for runs.
func (a *App) Runs() (*Service, error) { return a.service(ledger.Open) }

// RunsBestEffort is [App.Runs] for the commands that find and end a bill. They must work on a full disk too,
// and while a process from before an upgrade still has the ledger.
func (a *App) RunsBestEffort() (*Service, error) { return a.service(ledger.OpenBestEffort) }

func (a *App) service(open ledgerOpener) (*Service, error) {
	env, err := a.openEnv(open)
	if err != nil {
		return nil, err
	}
	service := NewService(env, a.options.Say)
	if !a.options.Simulated {
		service.hosts = &SSHConfig{a, env}
	}
	return service, nil
}

// NoticesTo returns what shows only the notices and warnings among events, as remarks.
func NoticesTo(say func(*msg.Message)) func(event.Event) {
	return func(e event.Event) {
		switch body := e.Body.(type) {
		case *event.Notice:
			say(body.Message)
		case *event.Warning:
			say(body.Message)
		}
	}
}
