package app

import (
	"os"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// Streams are a process's standard input, output and error.
type Streams struct{ In, Out, Err *os.File }

// RunInForeground makes a job on this computer a child of this process, like any command. Without Out and Err,
// its output comes as events. It must be called before [App.Runs].
// The function that it returns passes a signal on to such a job, and reports whether one is running.
func (a *App) RunInForeground(streams Streams) (passSignal func(os.Signal) bool) {
	a.foreground = agent.NewForeground(streams.In)
	a.foreground.Stdout, a.foreground.Stderr = streams.Out, streams.Err
	return a.foreground.Signal
}

func (a *App) adaptToForeground(env *engine.Env) {
	env.Foreground, env.ShowsOwnOutput = true, a.foreground.Stdout != nil
	show := env.Show
	env.Show = func(e event.Event) {
		show(e)
		a.foreground.Shown(e)
	}
	a.closers = append(a.closers, a.foreground.Wait)
}
