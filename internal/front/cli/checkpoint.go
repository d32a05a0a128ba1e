package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/helper"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// namedStore is the store and the name that a checkpoint command works on.
type namedStore struct {
	checkpoint.Store
	ref, name string
	// dir is set if the store is a folder.
	dir       string
	bandwidth int64
}

func (c checkpointCommands) checkpointCommand() *cobra.Command {
	return parent("checkpoint", "Save, restore and look after stored checkpoints",
		c.saveCommand(), c.restoreCommand(), c.listCommand(), c.verifyCommand(), c.pruneCommand())
}

// withStore gives a command the flags that name a store, and runs it with that open.
func (c checkpointCommands) withStore(cmd *cobra.Command, needsName bool, run func(context.Context, namedStore, []string) error) *cobra.Command {
	const longestName = 100
	var s namedStore
	cmd.Flags().StringVar(&s.ref, "store", "", "the store's `name or URL` (default: the configuration's)")
	cmd.Flags().StringVar(&s.name, "name", "", "the checkpoints' `name`; a run's is its --name, or else its id")
	draft := job.NewDraft()
	bindSettings(cmd, draft, "bandwidth")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if needsName && s.name == "" {
			return msg.FlagNeeds.With("flag", cmd.CommandPath(), "need", "--name")
		} else if len(s.name) > longestName {
			return msg.BadName.With("name", s.name)
		}
		s.bandwidth = draft.Bandwidth
		if err := c.open(cmd, &s); err != nil {
			return err
		}
		defer s.Close()
		helper.SpareMemory()
		ctx, stop := untilSignal(cmd.Context()) // so that a half-fetched copy is removed
		defer stop()
		if err := run(ctx, s, args); ctx.Err() == nil || err == nil {
			return err
		}
		return msg.Interrupted.With()
	}
	return cmd
}

func (c checkpointCommands) open(cmd *cobra.Command, s *namedStore) error {
	cfg, err := c.app().Config()
	if err != nil {
		return err
	}
	s.ref = cmp.Or(s.ref, cmp.Or(cfg.Defaults()["store"].Items...))
	if s.ref == "" {
		return msg.FlagNeeds.With("flag", cmd.CommandPath(), "need", "--store")
	}
	config, err := cfg.Store(s.ref)
	if err != nil {
		return err
	}
	config.Bandwidth, s.dir = cmp.Or(s.bandwidth, config.Bandwidth), config.Dir()
	s.Store, err = checkpoint.OpenStore(config)
	return err
}

// failed turns a store's error into a message.
func (s namedStore) failed(err error) error {
	if errors.Is(err, checkpoint.ErrNotFound) {
		return msg.NoSuchCheckpoint.With("name", s.name, "store", s.ref)
	}
	return msg.StoreFailed.With("store", s.ref, "detail", err)
}

func (c checkpointCommands) progress(what string, down bool) checkpoint.Progress {
	if c.printer.JSON {
		return nil
	}
	next := time.Now().Add(500 * time.Millisecond)
	return func(done, total int64) {
		if now := time.Now(); now.After(next) {
			next = now.Add(100 * time.Millisecond)
			c.printer.Event(event.Event{Time: now, Body: &event.Progress{What: what, Down: down, Bytes: done, Total: total}})
		}
	}
}

// generationRow is a checkpoint in the JSON of the checkpoint commands.
type generationRow struct {
	Name       string    `json:"name"`
	Generation int       `json:"generation"`
	Run        string    `json:"run,omitempty"`
	Attempt    int       `json:"attempt,omitempty"`
	Finished   bool      `json:"finished"`
	Created    time.Time `json:"created,omitzero"`
	Files      int       `json:"files"`
	Bytes      int64     `json:"bytes"`
	Damage     string    `json:"damage,omitempty"`
}

func rowOf(m *checkpoint.Manifest) generationRow {
	return generationRow{Name: m.Name, Generation: m.Generation, Run: m.RunID, Attempt: m.Attempt, Finished: m.Finished, Created: m.Created, Files: m.Files, Bytes: m.Bytes}
}
