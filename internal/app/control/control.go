// Package control is how the page, a chat channel and a coding assistant start and steer work. Each of them is a caller with rights of its own:
// what it may spend, on which accounts, and which folders it may send. All that spends is an [Action], which is checked against those rights
// when it is quoted, and again when it is performed.
package control

import (
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/sweep"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// Caller is who asks, and what they may do.
type Caller struct {
	// Name is what the ledger knows its runs by.
	Name string
	config.Rights
	// Since is when its spending began to count, or zero.
	Since time.Time
	// Confined is set for a program. It steers only its own runs, uses no name of another's, and runs nothing on this computer.
	Confined bool
}

// Control serves one caller. It is safe for concurrent use.
type Control struct {
	caller Caller
	env    *engine.Env
	runs   *app.Service
}

// New returns a caller's control. runs is a service on env.
func New(env *engine.Env, runs *app.Service, caller Caller) *Control {
	return &Control{caller, env, runs}
}

// Open is [New] on the real world.
func Open(a *app.App, caller Caller, say func(*msg.Message)) (*Control, error) {
	env, err := a.Env()
	if err != nil {
		return nil, err
	}
	return New(env, app.NewService(env, say), caller), nil
}

// Through returns the same caller's control on another service of the same world, such as one that obeys commands.
func (c *Control) Through(runs *app.Service) *Control { return New(c.env, runs, c.caller) }

// Runs returns the service, for reading.
func (c *Control) Runs() *app.Service { return c.runs }

// Action is something that spends. It has Work, Up or Extends.
type Action struct {
	Work *app.Work
	// Up is a named machine to start again.
	Up string
	// Extends is the id of the run or the sweep that gets Extension.
	Extends   string
	Extension job.Extension
	// Request, unless it is empty, makes a repetition of the action do nothing.
	Request string
}

// SavedJobs lists the jobs in the configuration.
func (c *Control) SavedJobs() []string {
	cfg, err := c.env.Config("")
	if err != nil {
		return nil
	}
	return cfg.JobNames()
}

// RunSaved returns the action that starts a saved job. One that has succeeded before starts from nothing.
func (c *Control) RunSaved(name string) (Action, error) {
	cfg, err := c.env.Config("")
	if err != nil {
		return Action{}, err
	}
	saved, trials, err := cfg.SavedJob(name)
	if err != nil {
		return Action{}, err
	}
	if last, _ := c.env.Ledger.Find(saved.Name); last != nil && trials == nil { // preflight meets the same error, and reports it
		if last.Outcome == nil {
			return Action{}, msg.StillUnderWay.With("run", saved.Name)
		}
		saved.Fresh = saved.From == "" && (saved.Fresh || saved.Checkpoint == "" || last.Outcome.Succeeded())
	}
	return Action{Work: &app.Work{Job: saved, Trials: trials}}, nil
}

// RunSchedule returns the action that starts a schedule's job now.
func (c *Control) RunSchedule(name string) (Action, error) {
	work, err := c.runs.Schedules().WorkNow(name)
	return Action{Work: &work}, err
}

// Retry returns the action that runs a job again.
func (c *Control) Retry(ctx context.Context, ref string) (Action, error) {
	target, err := c.find(ref)
	if err != nil {
		return Action{}, err
	}
	work, err := c.runs.Again(ctx, target.id())
	return Action{Work: &work}, err
}

// Extend returns the action that raises the limits of a run, a named machine or a sweep.
func (c *Control) Extend(ref string, extension job.Extension) (Action, error) {
	target, err := c.find(ref)
	if err != nil {
		return Action{}, err
	}
	return Action{Extends: target.id(), Extension: extension}, nil
}

// Stop ends a run, a trial or a sweep, and returns once its bill has ended. It deletes nothing.
func (c *Control) Stop(ctx context.Context, ref string) error {
	if _, err := c.find(ref); err != nil {
		return err
	}
	return c.runs.Stop(ctx, app.StopRequest{Run: ref})
}

// target is a run, or else a sweep.
type target struct {
	run   *model.State
	sweep *model.Sweep
}

func (t target) id() string {
	if t.sweep != nil {
		return t.sweep.ID
	}
	return t.run.ID
}

func (t target) job() *job.Job {
	if t.sweep != nil {
		return &t.sweep.Run.Job
	}
	return &t.run.Job
}

func (t target) pool() *model.Pool {
	if t.sweep != nil {
		return &t.sweep.Pool
	}
	return &t.run.Pool
}

// find refuses what the caller may not steer.
func (c *Control) find(ref string) (found target, err error) {
	if found.sweep, _, err = sweep.Find(c.env.Ledger, ref); found.sweep == nil && err == nil {
		found.run, err = c.env.Ledger.Find(ref)
	}
	if err == nil && c.caller.Confined && found.job().Caller.Name != c.caller.Name {
		err = msg.NotCallersRun.With("run", ref)
	}
	return found, err
}

// noting returns a service that passes its notices and warnings to note, and shows all as before.
func (c *Control) noting(note func(*msg.Message)) *app.Service {
	return c.runs.Showing(func(e event.Event) {
		c.env.Show(e)
		app.NoticesTo(note)(e)
	})
}
