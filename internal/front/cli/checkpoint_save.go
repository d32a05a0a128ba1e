package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// byHand is the run id of the checkpoints that `snipe checkpoint save` writes.
const byHand = "by-hand"

func (c checkpointCommands) saveCommand() *cobra.Command {
	var options checkpoint.WriterOptions
	var asIs bool
	cmd := &cobra.Command{
		Use: "save DIR --store STORE --name NAME", Short: "Save what is whole in DIR as a new generation", Args: cobra.ExactArgs(1),
		Long: "Save what is whole in DIR as a new generation. DIR may also be one file, or a glob in quotes.\nA file or a set that is torn keeps its last good version. Only what has changed is sent.",
	}
	draft := job.NewDraft()
	bindSettings(cmd, draft, "keep")
	cmd.Flags().BoolVar(&asIs, "as-is", false, "take every file that holds still, without checking formats and sets")
	cmd.Flags().BoolVar(&options.Resend, "resend", false, "read and send everything again, which mends damaged pieces")
	return c.withStore(cmd, true, func(ctx context.Context, s namedStore, args []string) error {
		options.Keep = draft.Keep
		source, err := sourceOf(args[0])
		source.AsIs = asIs
		if err := cmp.Or(err, protocol.RefuseStoreInside(source, s.dir)); err != nil {
			return err
		}
		return c.save(ctx, s, source, options)
	})
}

func sourceOf(path string) (checkpoint.Source, error) {
	path = home.Expand(path)
	source := checkpoint.Source{Dir: path}
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		source = checkpoint.Source{Dir: filepath.Dir(path), Pattern: filepath.Base(path)}
	} else if err != nil && strings.ContainsAny(path, "*?[{") && doublestar.ValidatePattern(filepath.ToSlash(path)) {
		source, err = protocol.CheckpointSource(filepath.ToSlash(path)), nil
	}
	if err != nil {
		return source, msg.CannotSave.With("path", path, "detail", err)
	}
	source.Dir, err = filepath.Abs(source.Dir)
	return source, err
}

func (c checkpointCommands) save(ctx context.Context, s namedStore, source checkpoint.Source, options checkpoint.WriterOptions) error {
	base, err := checkpoint.Latest(ctx, s, s.name, "")
	if _, damaged := errors.AsType[*checkpoint.Damage](err); err != nil && !damaged && !errors.Is(err, checkpoint.ErrNotFound) {
		return s.failed(err)
	} else if damaged {
		options.Resend = true
	}
	options.Origin, options.Base = checkpoint.Origin{Name: s.name, RunID: byHand}, base
	writer, err := checkpoint.NewWriter(ctx, s, options)
	if err != nil {
		return s.failed(err)
	}
	saved, err := writer.Save(ctx, source, checkpoint.ByHand, time.Now(), c.progress(filepath.Base(source.Dir), false))
	if _, local := errors.AsType[*fs.PathError](err); local && strings.Contains(err.Error(), source.Dir) {
		return msg.CannotSave.With("path", source.Dir, "detail", err)
	} else if err != nil {
		return s.failed(err)
	}
	if len(saved.LeftOut) > 0 {
		c.printer.Say(protocol.NotSaved(saved.LeftOut))
	}
	if saved.PruneErr != nil {
		c.printer.Say(msg.NotPruned.With("detail", saved.PruneErr))
	}
	m := cmp.Or(saved.Manifest, base)
	switch {
	case saved.Empty && len(saved.LeftOut) == 0:
		return msg.NoFilesToSave.With("path", filepath.Join(source.Dir, source.Pattern))
	case m == nil || saved.Empty:
		return msg.NothingToSave.With("path", filepath.Join(source.Dir, source.Pattern))
	case c.printer.JSON:
		return c.printer.Value(struct {
			generationRow
			Changed bool                 `json:"changed"`
			Sent    int64                `json:"sent_bytes"`
			LeftOut []checkpoint.LeftOut `json:"left_out,omitempty"`
		}{rowOf(m), saved.Manifest != nil, saved.Sent, saved.LeftOut})
	case saved.Manifest == nil:
		c.printer.Answer(msg.NothingNew.With("generation", m.Generation))
	default:
		c.printer.Answer(msg.CheckpointSaved.With("generation", m.Generation, "files", m.Files, "size", event.Bytes(m.Bytes), "sent", event.Bytes(saved.Sent)))
	}
	return nil
}
