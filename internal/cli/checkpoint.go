package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/home"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// byHand is the run id of the checkpoints that `snipe checkpoint save` writes.
const byHand = "by-hand"

// shelf is the store and the name that a checkpoint command works on.
type shelf struct {
	checkpoint.Store
	ref, name string
	// dir is set if the store is a folder.
	dir       string
	bandwidth int64
}

func (a *app) checkpointCommand() *cobra.Command {
	return parent("checkpoint", "Save, restore and look after stored checkpoints",
		a.saveCommand(), a.restoreCommand(), a.listCommand(), a.verifyCommand(), a.pruneCommand())
}

// onShelf gives a command the flags that name a store, and runs it with that open.
func (a *app) onShelf(cmd *cobra.Command, needsName bool, run func(context.Context, shelf, []string) error) *cobra.Command {
	const longestName = 100
	var s shelf
	cmd.Flags().StringVar(&s.ref, "store", "", "the store's `name or URL` (default: the configuration's)")
	cmd.Flags().StringVar(&s.name, "name", "", "the checkpoints' `name`; a run's is its --name, or else its id")
	job.BindBandwidth(cmd.Flags(), &s.bandwidth)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if needsName && s.name == "" {
			return msg.FlagNeeds.With("flag", cmd.CommandPath(), "need", "--name")
		} else if len(s.name) > longestName {
			return msg.BadName.With("name", s.name)
		}
		if err := a.openShelf(cmd, &s); err != nil {
			return err
		}
		defer s.Close()
		spareMemory()
		ctx, stop := untilSignal(cmd.Context()) // so that a half-fetched copy is removed
		defer stop()
		if err := run(ctx, s, args); ctx.Err() == nil || err == nil {
			return err
		}
		return msg.Interrupted.With()
	}
	return cmd
}

// spareMemory trades a little processor time for a smaller heap, most of which is lists of files.
func spareMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

func (a *app) openShelf(cmd *cobra.Command, s *shelf) error {
	cfg, err := a.loadConfig("")
	if err != nil {
		return err
	}
	if s.ref = cmp.Or(s.ref, cmp.Or(cfg.Defaults()["store"].Items...)); s.ref == "" {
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

// failed words a store's error.
func (s shelf) failed(err error) error {
	if errors.Is(err, checkpoint.ErrNotFound) {
		return msg.NoSuchCheckpoint.With("name", s.name, "store", s.ref)
	}
	return msg.StoreFailed.With("store", s.ref, "detail", err)
}

func (a *app) progress(what string, down bool) checkpoint.Progress {
	if a.printer.JSON {
		return nil
	}
	next := time.Now().Add(500 * time.Millisecond)
	return func(done, total int64) {
		if now := time.Now(); now.After(next) {
			next = now.Add(100 * time.Millisecond)
			a.printer.Event(event.Event{Time: now, Body: &event.Progress{What: what, Down: down, Bytes: done, Total: total}})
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

func (a *app) saveCommand() *cobra.Command {
	var options checkpoint.WriterOptions
	var asIs bool
	cmd := &cobra.Command{
		Use: "save DIR --store STORE --name NAME", Short: "Save what is whole in DIR as a new generation", Args: cobra.ExactArgs(1),
		Long: "Save what is whole in DIR as a new generation. DIR may also be one file, or a glob in quotes.\nA file or a set that is torn keeps its last good version. Only what has changed is sent.",
	}
	job.BindKeep(cmd.Flags(), &options.Keep)
	cmd.Flags().BoolVar(&asIs, "as-is", false, "take every file that holds still, without checking formats and sets")
	cmd.Flags().BoolVar(&options.Resend, "resend", false, "read and send everything again, which mends damaged pieces")
	return a.onShelf(cmd, true, func(ctx context.Context, s shelf, args []string) error {
		source, err := sourceOf(args[0])
		source.AsIs = asIs
		if err := cmp.Or(err, agent.RefuseStoreInside(source, s.dir)); err != nil {
			return err
		}
		return a.save(ctx, s, source, options)
	})
}

func sourceOf(path string) (checkpoint.Source, error) {
	path = home.Expand(path)
	source := checkpoint.Source{Dir: path}
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		source = checkpoint.Source{Dir: filepath.Dir(path), Pattern: filepath.Base(path)}
	} else if err != nil && strings.ContainsAny(path, "*?[{") && doublestar.ValidatePattern(filepath.ToSlash(path)) {
		source, err = agent.CheckpointSource(filepath.ToSlash(path)), nil
	}
	if err != nil {
		return source, msg.CannotSave.With("path", path, "detail", err)
	}
	source.Dir, err = filepath.Abs(source.Dir)
	return source, err
}

func (a *app) save(ctx context.Context, s shelf, source checkpoint.Source, options checkpoint.WriterOptions) error {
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
	saved, err := writer.Save(ctx, source, checkpoint.ByHand, time.Now(), a.progress(filepath.Base(source.Dir), false))
	if _, local := errors.AsType[*fs.PathError](err); local && strings.Contains(err.Error(), source.Dir) {
		return msg.CannotSave.With("path", source.Dir, "detail", err)
	} else if err != nil {
		return s.failed(err)
	}
	if len(saved.LeftOut) > 0 {
		a.printer.Say(agent.NotSaved(saved.LeftOut))
	}
	if saved.PruneErr != nil {
		a.printer.Say(msg.NotPruned.With("detail", saved.PruneErr))
	}
	m := cmp.Or(saved.Manifest, base)
	switch {
	case saved.Empty && len(saved.LeftOut) == 0:
		return msg.NoFilesToSave.With("path", filepath.Join(source.Dir, source.Pattern))
	case m == nil || saved.Empty:
		return msg.NothingToSave.With("path", filepath.Join(source.Dir, source.Pattern))
	case a.printer.JSON:
		return a.printer.Value(struct {
			generationRow
			Changed bool                 `json:"changed"`
			Sent    int64                `json:"sent_bytes"`
			LeftOut []checkpoint.LeftOut `json:"left_out,omitempty"`
		}{rowOf(m), saved.Manifest != nil, saved.Sent, saved.LeftOut})
	case saved.Manifest == nil:
		a.printer.Answer(msg.NothingNew.With("generation", m.Generation))
	default:
		a.printer.Answer(msg.CheckpointSaved.With("generation", m.Generation, "files", m.Files, "size", event.Bytes(m.Bytes), "sent", event.Bytes(saved.Sent)))
	}
	return nil
}

func (a *app) restoreCommand() *cobra.Command {
	var runID string
	var generation uint
	cmd := &cobra.Command{
		Use: "restore DIR --store STORE --name NAME", Short: "Bring the newest whole generation into DIR", Args: cobra.ExactArgs(1),
		Long: "Bring the newest whole generation into DIR. Every hash is checked before anything there changes,\nand files that would be replaced are kept in a folder of their own.",
	}
	cmd.Flags().StringVar(&runID, "run", "", "among the runs of that name, the one with this `id` (default: the latest)")
	cmd.Flags().UintVar(&generation, "generation", 0, "restore generation `G` and no other")
	return a.onShelf(cmd, true, func(ctx context.Context, s shelf, args []string) (err error) {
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
		return a.restore(ctx, s, m, home.Expand(args[0]), generation == 0)
	})
}

func (a *app) restore(ctx context.Context, s shelf, m *checkpoint.Manifest, dir string, fallBack bool) error {
	restored, err := checkpoint.Restore(ctx, s, m, dir, checkpoint.RestoreOptions{FallBack: fallBack, Progress: a.progress(s.name, true)})
	if restored.Aside != "" {
		defer a.printer.Say(msg.FilesSetAside.With("dir", restored.Aside))
	}
	if err != nil {
		return msg.RestoreFailed.With("name", s.name, "detail", err)
	}
	m = restored.Manifest
	passed := []int{}
	for _, damage := range m.Passed {
		a.printer.Say(agent.FellBack(damage, m))
		passed = append(passed, damage.Generation)
	}
	if a.printer.JSON {
		return a.printer.Value(struct {
			generationRow
			Aside  string `json:"aside,omitempty"`
			Passed []int  `json:"damaged_generations"`
		}{rowOf(m), restored.Aside, passed})
	}
	a.printer.Answer(agent.Restored(m, dir))
	return nil
}
