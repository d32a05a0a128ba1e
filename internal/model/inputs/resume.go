package inputs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Resume says where a run starts from. The zero value carries on the unfinished run of its name, if there is one.
type Resume struct {
	Fresh bool `json:"fresh,omitempty"`
	// FromName and FromRun name another run's checkpoints; FromRun may be empty for the latest.
	FromName string `json:"from_name,omitempty"`
	FromRun  string `json:"from_run,omitempty"`
	// Unless lists runs of this name. If one of them saved its latest checkpoint, that is carried on instead.
	Unless []string `json:"unless,omitempty"`
	// Expected is set if there is known to be something to resume, so that finding nothing is an error.
	Expected bool `json:"expected,omitempty"`
	// Again is set if an earlier attempt of this same run has worked.
	Again bool `json:"again,omitempty"`
	// Saved is set if such an attempt is known to have stored a checkpoint.
	Saved bool `json:"saved,omitempty"`
}

// Choose returns the checkpoint to restore, or nil to start from nothing.
// The controller asks in preflight if it can see the store; the agent always asks.
func (r Resume) Choose(ctx context.Context, store checkpoint.Store, origin checkpoint.Origin) (*checkpoint.Manifest, error) {
	latest := func(name, run string) (*checkpoint.Manifest, error) {
		m, err := checkpoint.Latest(ctx, store, name, run)
		if err != nil && !errors.Is(err, checkpoint.ErrNotFound) {
			return nil, msg.RestoreFailed.With("name", name, "detail", err)
		}
		return m, nil
	}
	if len(r.Unless) > 0 {
		if m, err := latest(origin.Name, ""); err != nil {
			return nil, err
		} else if m != nil && slices.Contains(r.Unless, m.RunID) || r.Fresh && r.Expected {
			r = Resume{Expected: r.Expected, Saved: r.Saved}
		}
	}
	if own, err := latest(origin.Name, origin.RunID); own == nil && err == nil && r.Saved {
		return nil, msg.NothingToResume.With("name", origin.Name)
	} else if own != nil || err != nil || r.Fresh {
		return own, err
	}

	name := cmp.Or(r.FromName, origin.Name)
	m, err := latest(name, r.FromRun)
	if err != nil {
		return nil, err
	}
	return r.validate(m, name, origin)
}

// validate decides whether another run's checkpoint, which may be nil, is one to go on from.
func (r Resume) validate(m *checkpoint.Manifest, name string, origin checkpoint.Origin) (*checkpoint.Manifest, error) {
	switch {
	case m == nil && (r.Expected || r.FromName != ""):
		return nil, msg.NothingToResume.With("name", name)
	case m == nil, r.FromName != "":
		return m, nil
	case m.Finished:
		return nil, msg.NameFinished.With("name", name)
	case m.Command != origin.Command && m.Command != "": // a checkpoint that was saved by hand has no command
		return nil, msg.NameOtherCommand.With("name", name)
	}
	return m, nil
}
