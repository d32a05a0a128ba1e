package app

import (
	"cmp"
	"context"
	"os"

	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// UpRequest asks for a named machine to be on and prepared.
type UpRequest struct {
	Name string
	// Draft has what the user has said this time.
	Draft *job.Draft
	// WithoutGPU starts it in the market's cheap mode. New rents another machine for the name.
	WithoutGPU, New bool
	Caller          job.Caller
}

// Up gets a named machine or starts it again, prepares it, and returns the exit status.
func (s *Service) Up(ctx context.Context, request UpRequest) (int, error) {
	def, err := s.definitionFor(ctx, request.Name)
	if err != nil {
		return 0, err
	}
	cfg, err := s.env.Config(def.Config)
	if err != nil {
		return 0, err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	draft := request.Draft
	def.Config = cfg.Path
	if err := draft.Define(def, cwd, func() error { return draft.Apply(cfg.Defaults(), cfg.Path) }); err != nil {
		return 0, err
	}
	if err := draft.Settle(cwd, os.LookupEnv); err != nil {
		return 0, err
	}
	draft.Caller = request.Caller
	env, stop := s.withHeartbeat(ctx)
	defer stop()
	defer s.hosts.follow(ctx)
	return pool.Up(ctx, env, pool.UpRequest{Definition: def, Job: draft.Job, WithoutGPU: request.WithoutGPU, New: request.New})
}

// MachineNames lists the named machines.
func (s *Service) MachineNames() []string { return s.env.Ledger.Definitions().Names() }

// Definition returns what `snipe up` remembers of a named machine.
func (s *Service) Definition(name string) (*job.Definition, error) {
	return s.env.Ledger.Definitions().Get(name)
}

// definitionFor returns a machine's definition, or an empty one if the name is free.
func (s *Service) definitionFor(ctx context.Context, name string) (*job.Definition, error) {
	if err := job.CheckMachineName(name); err != nil {
		return nil, err
	}
	def, err := s.env.Ledger.Definitions().Get(name)
	if msg.UnknownMachine.Is(err) {
		return &job.Definition{Name: name, Created: s.Now()}, s.hosts.checkFree(ctx, name)
	}
	return def, err
}

// DownRequest asks for named machines to be stopped.
type DownRequest struct {
	Names []string
	// Release also deletes them and frees their names. Force allows the loss of results that were never fetched.
	Release, Force bool
}

// Down ends the jobs on named machines, and then their bills. One that fails does not keep the others on.
func (s *Service) Down(ctx context.Context, request DownRequest) error {
	defer s.hosts.follow(ctx)
	var failures []error
	for _, name := range request.Names {
		err := pool.Down(ctx, s.env, pool.DownRequest{Name: name, Release: request.Release, Force: request.Force})
		switch {
		case msg.Interrupted.Is(err):
			return err
		case err != nil && len(failures) > 0:
			s.say(msg.From(err))
		case err != nil:
			failures = append(failures, err)
		}
	}
	return cmp.Or(failures...)
}

// MachineNames lists the named machines. It creates and changes no file.
func (a *App) MachineNames() []string {
	home, err := a.StateDir()
	if err != nil {
		return nil
	}
	return ledger.DefinitionsIn(home).Names()
}

// machineOf returns the named machine that a job is for, by its flags or else the configured defaults.
func machineOf(draft *job.Draft, cfg *config.Config) string {
	if draft.Given("machine") {
		return draft.Machine
	}
	defaults := job.NewDraft()
	_ = defaults.Apply(cfg.Defaults(), cfg.Path) // a mistake shows when they are applied to the job
	return defaults.Machine
}

// recallMachine gives a job what its machine remembers, and returns the configuration that has the machine's account.
func (a *App) recallMachine(draft *job.Draft, name, cwd string) (*config.Config, error) {
	home, err := a.StateDir()
	if err != nil {
		return nil, err
	}
	def, err := ledger.DefinitionsIn(home).Get(name)
	if err != nil {
		return nil, err
	}
	if err := draft.OnMachine(def, cwd); err != nil {
		return nil, err
	}
	return a.runConfig(def.Config)
}
