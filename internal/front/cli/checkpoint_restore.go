package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c checkpointCommands) restoreCommand() *cobra.Command {
	var runID string
	var generation uint
	cmd := &cobra.Command{
		Use: "restore DIR --store STORE --name NAME", Short: "Bring the newest whole generation into DIR", Args: cobra.ExactArgs(1),
		Long: "Bring the newest whole generation into DIR. Every hash is checked before anything there changes,\nand files that would be replaced are kept in a folder of their own.",
	}
	cmd.Flags().StringVar(&runID, "run", "", "among the runs of that name, the one with this `id` (default: the latest)")
	cmd.Flags().UintVar(&generation, "generation", 0, "restore generation `G` and no other")
	return c.withStore(cmd, true, func(ctx context.Context, s namedStore, args []string) (err error) {
		var m *checkpoint.Manifest
		switch chosen := cmd.Flags().Changed("generation"); {
		case chosen && runID != "":
			return msg.FlagsClash.With("a", "--generation", "b", "--run")
		case chosen:
			if m, err = checkpoint.Find(ctx, s, s.name, int(generation)); errors.Is(err, checkpoint.ErrNotFound) {
				return msg.NoSuchGeneration.With("generation", generation, "name", s.name)
			}
		default:
			if m, err = checkpoint.Latest(ctx, s, s.name, runID); errors.Is(err, checkpoint.ErrNotFound) && runID != "" {
				return msg.NoCheckpointOfRun.With("name", s.name, "run", runID)
			} else if errors.Is(err, checkpoint.ErrNotFound) {
				return s.failed(err)
			}
		}
		if err != nil {
			return msg.RestoreFailed.With("name", s.name, "detail", err)
		}
		return c.restore(ctx, s, m, home.Expand(args[0]), generation == 0)
	})
}

func (c checkpointCommands) restore(ctx context.Context, s namedStore, m *checkpoint.Manifest, dir string, fallBack bool) error {
	restored, err := checkpoint.Restore(ctx, s, m, dir, checkpoint.RestoreOptions{FallBack: fallBack, Progress: c.progress(s.name, true)})
	if restored.Aside != "" {
		defer c.printer.Say(protocol.SetAside(restored.Aside, restored.Displaced))
	}
	if err != nil {
		return msg.RestoreFailed.With("name", s.name, "detail", err)
	}
	m = restored.Manifest
	passed := []int{}
	for _, damage := range m.Passed {
		c.printer.Say(protocol.FellBack(damage, m))
		passed = append(passed, damage.Generation)
	}
	if c.printer.JSON {
		return c.printer.Value(struct {
			generationRow
			Aside     string   `json:"aside,omitempty"`
			Displaced []string `json:"displaced,omitempty"`
			Passed    []int    `json:"damaged_generations"`
		}{rowOf(m), restored.Aside, restored.Displaced, passed})
	}
	c.printer.Answer(protocol.Restored(m, dir))
	return nil
}
