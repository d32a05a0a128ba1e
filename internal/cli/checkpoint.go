package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// restoreAnswer is `snipe checkpoint restore --json`.
type restoreAnswer struct {
	Name     string    `json:"name"`
	Run      string    `json:"run"`
	Sequence int       `json:"sequence"`
	Finished bool      `json:"finished"`
	Created  time.Time `json:"created"`
	Files    int       `json:"files"`
	Bytes    int64     `json:"bytes"`
	Aside    string    `json:"aside,omitempty"`
}

func (a *app) checkpointCommand() *cobra.Command {
	var store, name, runID string
	restore := &cobra.Command{
		Use: "restore DIR --store STORE --name NAME", Short: "Bring a run's latest checkpoint into DIR", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := untilSignal(cmd.Context()) // so that a half-fetched copy is removed
			defer stop()
			return a.restore(ctx, args[0], store, name, runID)
		},
	}
	restore.Flags().StringVar(&store, "store", "", "the store's `name or URL`")
	restore.Flags().StringVar(&name, "name", "", "the run's `name`, which is its id if it was given none")
	restore.Flags().StringVar(&runID, "run", "", "among the runs of that name, the one with this `id` (default: the latest)")
	_ = errors.Join(restore.MarkFlagRequired("store"), restore.MarkFlagRequired("name")) // defined above
	return parent("checkpoint", "Work with stored checkpoints", restore)
}

func (a *app) restore(ctx context.Context, dir, storeRef, name, runID string) error {
	cfg, err := a.loadConfig("")
	if err != nil {
		return err
	}
	config, err := cfg.Store(storeRef)
	if err != nil {
		return err
	}
	store, err := checkpoint.OpenStore(config)
	if err != nil {
		return err
	}
	m, err := checkpoint.Latest(ctx, store, name, runID)
	if errors.Is(err, checkpoint.ErrNotFound) {
		return msg.NoSuchCheckpoint.With("name", name, "store", storeRef)
	}
	var aside string
	if err == nil {
		aside, err = checkpoint.Restore(ctx, store, m, dir)
	}
	if err != nil {
		return msg.RestoreFailed.With("name", name, "detail", err)
	}

	files, size := m.Size()
	if a.printer.JSON {
		return a.printer.Value(restoreAnswer{m.Name, m.RunID, m.Sequence, m.Finished, m.Created, files, size, aside})
	}
	a.printer.Answer(msg.Restored.With("sequence", m.Sequence, "run", m.RunID, "files", files, "size", event.Bytes(size), "dir", dir))
	if aside != "" {
		a.printer.Answer(msg.FilesSetAside.With("dir", aside))
	}
	return nil
}
