package checkpoint

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// Verify fetches and checks every piece of a name's checkpoints, each once, or with a generation above 0 of that one alone.
// It returns them as [List] does, with the Damage of each that would not restore. progress may be nil.
func Verify(ctx context.Context, store Store, name string, generation int, progress Progress) (all []Listed, err error) {
	f := fetcher{series{store, name}, newCoderPool()}
	sizes, needs := map[hash]int{}, map[*Manifest]map[hash]int{}
	err = f.each(ctx, func(l label, m *Manifest, damage *Damage) error {
		if generation > 0 && l.generation != generation {
			return nil
		}
		all = append(all, Listed{l.generation, m, damage})
		if m != nil {
			needs[m], m.entries = m.pieces(), nil
			maps.Copy(sizes, needs[m])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	pieces, count := slices.Collect(maps.Keys(sizes)), &tally{report: progress}
	for _, size := range sizes {
		count.total += int64(size)
	}
	faults := make([]error, len(pieces))
	err = inParallel(ctx, len(pieces), func(ctx context.Context, i int, b *buffer) error {
		ctx, done := count.share(ctx, sizes[pieces[i]])
		defer done()
		_, faults[i] = f.fetch(ctx, pieces[i], sizes[pieces[i]], b)
		if errors.Is(faults[i], errBadPiece) {
			return nil
		}
		return faults[i]
	})
	if err != nil {
		return nil, err
	}
	for i, fault := range faults {
		for j := 0; j < len(all) && fault != nil; j++ {
			if needs[all[j].Manifest][pieces[i]] > 0 && all[j].Damage == nil {
				all[j].Damage = &Damage{all[j].Generation, fault.Error()}
			}
		}
	}
	return all, nil
}
