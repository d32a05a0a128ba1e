package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c machineCommands) cleanCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "clean", Short: "Remove stopped machines and old job folders that hold nothing unique, after asking", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			runs, err := c.app().Runs()
			if err != nil {
				return err
			}
			all, err := runs.Clutter(cmd.Context())
			if err != nil {
				return err
			}
			var rows [][]any
			for _, item := range all {
				rows = append(rows, clutterRow(item, c.printer.Lang))
			}
			if err := c.listing(all, msg.ClutterHeader.With(), rows, msg.NothingToClean.With()); err != nil {
				return err
			}
			c.remove(cmd.Context(), slices.DeleteFunc(all, func(item app.Clutter) bool { return item.Kept != nil }), yes)
			return nil
		},
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}

func clutterRow(item app.Clutter, lang msg.Lang) []any {
	what, verdict := msg.WholeMachine.With(), msg.CanGo.With()
	if item.Folder != "" {
		what = msg.FolderOfSize.With("folder", item.Folder, "size", event.Bytes(item.Bytes))
	}
	if item.Kept != nil {
		verdict = item.Kept
	}
	return []any{item.Instance, what.In(lang), item.Run, verdict.In(lang)}
}

// remove deletes them all if the user agrees. One that fails does not keep the others.
func (c machineCommands) remove(ctx context.Context, items []app.Clutter, agreed bool) {
	switch {
	case len(items) == 0:
		return
	case agreed:
	case c.options.Confirm == nil:
		c.printer.Say(msg.CleanNeedsYes.With())
		return
	case !c.options.Confirm(ctx, msg.AskClean.With("count", len(items))):
		return
	}
	removed := 0
	for _, item := range items {
		if err := item.Remove(ctx); err != nil {
			c.printer.Say(msg.From(err))
		} else {
			removed++
		}
	}
	c.printer.Say(msg.Cleaned.With("count", removed, "total", len(items)))
	c.failIf(removed < len(items))
}
