package checkpoint

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Latest returns the newest checkpoint of that name, and of that run unless runID is empty.
// If its manifest is damaged, an earlier one of the same run stands in: see [Manifest.Passed].
// The error is [ErrNotFound] only if there never was one.
func Latest(ctx context.Context, store Store, name, runID string) (*Manifest, error) {
	s := series{store, name}
	labels, err := s.labels(ctx)
	if err != nil {
		return nil, err
	}
	return s.newestWhole(ctx, slices.DeleteFunc(labels, func(l label) bool { return runID != "" && l.runID != keyPart(runID) }), nil)
}

// Find returns that generation of a name, or [ErrNotFound].
func Find(ctx context.Context, store Store, name string, generation int) (*Manifest, error) {
	s := series{store, name}
	labels, err := s.labels(ctx)
	for i, l := range slices.Backward(labels) {
		if l.generation == generation {
			m, err := s.load(ctx, l)
			if damage, ok := errors.AsType[*Damage](err); !ok || damage.Detail != manifestGone || i == len(labels)-1 {
				return m, err
			}
		}
	}
	return nil, cmp.Or(err, fmt.Errorf("generation %d of %q: %w", generation, name, ErrNotFound))
}

// Listed is one generation of a name. Manifest is nil if it could not be read, and else has no files: to restore, use [Find].
type Listed struct {
	Generation int
	Manifest   *Manifest
	Damage     *Damage
}

// List returns a name's checkpoints, newest first.
func List(ctx context.Context, store Store, name string) (all []Listed, err error) {
	err = series{store, name}.each(ctx, func(l label, m *Manifest, damage *Damage) error {
		if m != nil {
			m.entries = nil
		}
		all = append(all, Listed{l.generation, m, damage})
		return nil
	})
	return all, err
}

// Names returns the names that a store lists, sorted.
func Names(ctx context.Context, store Store) (names []string, err error) {
	objects, err := store.List(ctx, "")
	for _, object := range objects {
		name := object.Name
		if decoded, err := hex.DecodeString(strings.TrimPrefix(name, "_")); err == nil && strings.HasPrefix(name, "_") {
			name = string(decoded)
		}
		if object.Folder && keyPart(name) == object.Name {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}
