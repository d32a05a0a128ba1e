package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c checkpointCommands) listCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list --store STORE [--name NAME]", Short: "List the generations of a name, or of all", Args: cobra.NoArgs}
	return c.withStore(cmd, false, func(ctx context.Context, s namedStore, _ []string) error {
		_, err := c.listGenerations(ctx, s, msg.GenerationStored.With(), func(name string) ([]checkpoint.Listed, error) { return checkpoint.List(ctx, s, name) })
		return err
	})
}

func (c checkpointCommands) verifyCommand() *cobra.Command {
	var generation uint
	cmd := &cobra.Command{Use: "verify --store STORE [--name NAME]", Short: "Fetch every piece and check its hash", Args: cobra.NoArgs}
	cmd.Flags().UintVar(&generation, "generation", 0, "check only generation `G`")
	return c.withStore(cmd, false, func(ctx context.Context, s namedStore, _ []string) error {
		rows, err := c.listGenerations(ctx, s, msg.GenerationWhole.With(), func(name string) ([]checkpoint.Listed, error) {
			return checkpoint.Verify(ctx, s, name, int(generation), c.progress(name, true))
		})
		damaged := slices.DeleteFunc(slices.Clone(rows), func(row generationRow) bool { return row.Damage == "" })
		switch {
		case err != nil:
		case len(damaged) > 0:
			c.printer.Say(msg.GenerationsDamaged.With("count", len(damaged)))
			c.status = msg.StatusFailed
		case len(rows) == 0: // a misspelt name or store must not pass the check
			c.status = msg.StatusUsage
		}
		return err
	})
}

// listGenerations prints what list returns for the name that was given, or for every name.
func (c checkpointCommands) listGenerations(ctx context.Context, s namedStore, sound *msg.Message, list func(name string) ([]checkpoint.Listed, error)) (all []generationRow, err error) {
	names := []string{s.name}
	if s.name == "" {
		if names, err = checkpoint.Names(ctx, s); err != nil {
			return nil, s.failed(err)
		}
	}
	all = []generationRow{}
	var rows [][]any
	for _, name := range names {
		generations, err := list(name)
		if err != nil {
			return nil, s.failed(err)
		}
		for _, g := range generations {
			row, saved, state := generationRow{Name: name, Generation: g.Generation}, "-", sound.In(c.printer.Lang)
			if g.Manifest != nil {
				row, saved = rowOf(g.Manifest), g.Manifest.Created.Local().Format(time.DateTime)
			}
			if g.Damage != nil {
				row.Damage, state = g.Damage.Detail, msg.GenerationDamaged.With("detail", g.Damage.Detail).In(c.printer.Lang)
			} else if row.Finished {
				state = msg.GenerationFinal.With("state", state).In(c.printer.Lang)
			}
			all, rows = append(all, row), append(rows, []any{name, row.Generation, cmp.Or(row.Run, "-"), saved, row.Files, event.Bytes(row.Bytes), state})
		}
	}
	return all, c.listing(all, msg.GenerationsHeader.With(), rows, msg.NoGenerations.With("store", s.ref))
}

func (c checkpointCommands) pruneCommand() *cobra.Command {
	var options checkpoint.PruneOptions
	cmd := &cobra.Command{
		Use: "prune --store STORE --name NAME", Short: "Remove old generations, and the pieces that only they need", Args: cobra.NoArgs,
		Long: "Remove old generations, and the pieces that only they need. Each run's last generation stays.\nSo do the pieces of a save that is under way, or broke off within a day.",
	}
	draft := job.NewDraft()
	bindSettings(cmd, draft, "keep")
	cmd.Flags().BoolVar(&options.Damaged, "damaged", false, "also remove the generations whose manifests are missing or damaged")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only say what would go")
	cmd.Flags().BoolVar(&options.Unfinished, "unfinished", false, "also remove the pieces of saves that broke off; none may be under way")
	return c.withStore(cmd, true, func(ctx context.Context, s namedStore, _ []string) error {
		options.Keep = draft.Keep
		if _, err := checkpoint.Latest(ctx, s, s.name, ""); errors.Is(err, checkpoint.ErrNotFound) && !options.Unfinished {
			return s.failed(err)
		}
		pruned, err := checkpoint.Prune(ctx, s, s.name, options)
		damage, damaged := errors.AsType[*checkpoint.Damage](err)
		switch {
		case damaged:
			return msg.PruneUnsafe.With("generation", damage.Generation, "detail", damage.Detail)
		case err != nil:
			return s.failed(err)
		case c.printer.JSON:
			return c.printer.Value(pruned)
		case pruned.Deferred:
			c.printer.Answer(msg.PruneDeferred.With("name", s.name))
		case options.DryRun:
			c.printer.Answer(msg.WouldPrune.With("generations", len(pruned.Generations), "pieces", pruned.Pieces, "size", event.Bytes(pruned.Bytes)))
		default:
			c.printer.Answer(msg.Pruned.With("generations", len(pruned.Generations), "pieces", pruned.Pieces, "size", event.Bytes(pruned.Bytes)))
		}
		return nil
	})
}
