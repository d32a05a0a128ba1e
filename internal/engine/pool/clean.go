package pool

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Clutter is something that runs have left behind: a stopped machine, or a job's folder on one that is on.
type Clutter struct {
	Account  string `json:"account"`
	Instance string `json:"instance"`
	// Folder and Bytes are set for a job's folder.
	Folder string `json:"folder,omitempty"`
	Bytes  int64  `json:"bytes,omitempty"`
	// Run is the last that used it.
	Run string `json:"run"`
	// Kept is why it has to stay. It is nil if it is known to hold nothing unique.
	Kept *msg.Message `json:"kept,omitempty"`

	remove func(context.Context) error
}

// Remove deletes it, if it is still known to hold nothing unique.
func (c Clutter) Remove(ctx context.Context) error { return c.remove(ctx) }

// FindClutter lists what runs have left behind. It deletes nothing. What cannot be asked is passed to unchecked.
func FindClutter(ctx context.Context, env *engine.Env, unchecked func(*msg.Message)) ([]Clutter, error) {
	machines, err := Inventory(ctx, env, unchecked)
	if err != nil {
		return nil, err
	}
	all := []Clutter{}
	for _, held := range machines {
		if held.State == HeldOff && held.record.MadeBy != "" {
			stopped := stoppedDisk{env, held}
			all = append(all, Clutter{Account: held.Account, Instance: held.Instance, Run: held.Run, Kept: stopped.whyKept(ctx), remove: stopped.remove})
		}
	}
	places, err := findOldFolders(env)
	for _, place := range places {
		folders, err := place.clutter(ctx)
		if err != nil {
			unchecked(msg.FoldersUnchecked.With("instance", place.lease.Instance, "detail", err))
		}
		all = append(all, folders...)
	}
	return all, err
}

// stoppedDisk is a stopped machine that snipe has made.
type stoppedDisk struct {
	env *engine.Env
	Held
}

// asMaker calls do in the session of the run that made the machine.
func (s stoppedDisk) asMaker(ctx context.Context, do func(disks, *market.Market) error) error {
	finishCleanup(ctx, s.env, s.Run)
	maker, leave, err := takeUp(ctx, s.env, s.record.MadeBy)
	if err != nil {
		return err
	}
	defer leave()
	m := maker.accounts.Named(s.Account)
	if m == nil || !provider.Has[provider.Releaser](m.Provider) {
		return msg.Unsupported.With("account", s.Account, "flag", "snipe clean")
	}
	return do(disks{session: maker.session}, m)
}

func (s stoppedDisk) whyKept(ctx context.Context) *msg.Message {
	switch {
	case s.Name != "":
		return msg.KeptForItsName.With("name", s.Name)
	case s.listed.ID == "":
		return msg.KeptUnlisted.With()
	case s.lease.State != model.Closed || s.listed.StartedAt.After(s.lease.StartedAt):
		return msg.KeptUndeclared.With("run", s.record.MadeBy)
	}
	err := s.asMaker(ctx, func(d disks, _ *market.Market) error {
		switch ok, obstacle := d.mayDelete(ctx, s.Instance, replaced); {
		case ok:
			return nil
		case obstacle.path != "":
			return msg.KeptOnlyCopy.With("path", obstacle.path, "run", obstacle.run)
		}
		return msg.KeptUndeclared.With("run", s.record.MadeBy)
	})
	if err != nil {
		return msg.From(err)
	}
	return nil
}

// remove asks the market again, because the user may have taken a long time to answer.
func (s stoppedDisk) remove(ctx context.Context) error {
	return s.asMaker(ctx, func(d disks, m *market.Market) error { return d.deleteIfUntouched(ctx, m, s.lease) })
}
