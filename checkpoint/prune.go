package checkpoint

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"
)

// strayAge is how long a piece that no checkpoint names is kept, for an interrupted save to go on with.
const strayAge = 24 * time.Hour

// PruneOptions say what stays.
type PruneOptions struct {
	// Keep is how many of the newest generations, at least 1. Each run's last stays too.
	Keep int
	// DryRun reports what would go, and leaves it.
	DryRun bool
	// Unfinished also removes the pieces of saves that broke off. No save of the name may be under way.
	Unfinished bool
	// Damaged also removes the generations whose manifests cannot be read. Without it, one that is to stay prevents all pruning.
	Damaged bool
}

// Pruned is what was removed.
type Pruned struct {
	Generations []int `json:"generations"`
	Pieces      int   `json:"pieces"`
	Bytes       int64 `json:"bytes"`
	// Deferred is set if nothing was, because a save is under way or broke off within the hour.
	Deferred bool `json:"deferred"`
}

// Prune removes a name's old generations, and the pieces that no other needs. It may run while another process saves, and then gives way.
// If the manifest of a generation that is to stay cannot be read, nothing is removed, and the error is a [*Damage].
func Prune(ctx context.Context, store Store, name string, options PruneOptions) (Pruned, error) {
	p := pruner{series: series{store, name}}
	pruned, kept, err := p.prune(ctx, options, nil, "prune-"+rand.Text())
	if err == nil && len(pruned.Generations) > 0 && !options.DryRun {
		err = p.announce(ctx, kept)
	}
	return pruned, err
}

type pruner struct {
	series
	// needs has the pieces of each manifest that has been read. A damaged one has none.
	needs map[label][]hash
	// loose are pieces that this process has sent, which a checkpoint may never have come to name.
	loose map[hash]bool
	swept bool
}

func (p *pruner) learn(m *Manifest) {
	if p.needs == nil {
		p.needs = map[label][]hash{}
	}
	p.needs[m.label()] = slices.AppendSeq([]hash{}, maps.Keys(m.pieces()))
}

func (p *pruner) consider(pieces map[hash]bool) {
	if p.loose == nil {
		p.loose = map[hash]bool{}
	}
	maps.Copy(p.loose, pieces)
}

// prune returns the labels that stay, or nil if it did not get that far. known are those that the caller is sure of.
func (p *pruner) prune(ctx context.Context, options PruneOptions, known []label, own string) (pruned Pruned, kept []label, err error) {
	pruned.Generations = []int{}
	if options.Keep < 1 {
		return pruned, nil, errors.New("at least one generation must be kept")
	}
	mark, now, err := p.markPruning(ctx, own)
	pruned.Deferred = mark == nil && err == nil
	if mark == nil {
		return pruned, nil, err
	}
	defer mark.remove(ctx)
	labels, lapsed, err := p.survey(ctx, now, known, options.Unfinished)
	pruned.Deferred = errors.Is(err, errSaving)
	if err != nil {
		if pruned.Deferred {
			err = nil
		}
		return pruned, nil, err
	}
	kept, dropped, err := p.choose(ctx, labels, options)
	if err != nil {
		return pruned, nil, err
	}
	oldest := now.Add(-strayAge)
	if options.Unfinished {
		oldest = now.Add(time.Second)
	}
	doomed, err := p.doomed(ctx, kept, dropped, oldest)
	if err != nil {
		return pruned, nil, err
	}
	pruned.Pieces = len(doomed)
	var manifests, rest []string
	for _, l := range dropped {
		manifests = append(manifests, p.manifestKey(l))
		if p.needs[l] != nil || options.Damaged {
			pruned.Generations = append(pruned.Generations, l.generation)
		}
		delete(p.needs, l)
	}
	for name, size := range doomed {
		rest, pruned.Bytes = append(rest, p.key("pieces", name)), pruned.Bytes+size
	}
	for _, name := range lapsed {
		rest = append(rest, p.key("saving", name))
	}
	if options.DryRun {
		return pruned, nil, nil
	}
	// Manifests go first, so that none is ever left without its pieces.
	if err = p.remove(ctx, mark, manifests); err == nil {
		err = p.remove(ctx, mark, rest)
	}
	if err == nil {
		p.loose = nil
	}
	return pruned, kept, err
}

// markPruning returns the store's time. The mark is nil if another pruner is at work.
func (p *pruner) markPruning(ctx context.Context, own string) (*mark, time.Time, error) {
	key := p.key("pruning")
	other, err := p.store.Stat(ctx, key)
	if err == nil && time.Since(other.Modified).Abs() < pruningLasts {
		if who, _ := p.store.Get(ctx, key, nil); string(who) != own {
			return nil, time.Time{}, nil
		}
	}
	mark, err := p.setMark(ctx, key, own, pruningLasts)
	if err != nil {
		return nil, time.Time{}, err
	}
	object, err := p.store.Stat(ctx, key)
	if err != nil {
		mark.remove(ctx)
		return nil, time.Time{}, err
	}
	return mark, object.Modified, nil
}

var errSaving = errors.New("a save is under way")

// survey returns all the checkpoints, and the marks that can go. It looks for saves first: one that ends meanwhile is then among the checkpoints.
func (p *pruner) survey(ctx context.Context, now time.Time, known []label, unfinished bool) (labels []label, lapsed []string, err error) {
	if known == nil {
		if known, err = p.labels(ctx); err != nil {
			return nil, nil, err
		}
	}
	live, lapsed, err := p.otherSavers(ctx, now, known)
	if err != nil {
		return nil, nil, err
	} else if len(live) > 0 && !unfinished {
		return nil, nil, errSaving
	}
	labels, err = p.labels(ctx)
	labels = append(labels, known...)
	slices.SortFunc(labels, func(a, b label) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(labels), append(lapsed, live...), err
}

// choose counts only the generations whose manifests can be read, and returns only such as kept.
// One that is missing or damaged may be so only for a moment, and nobody can tell which pieces it needs.
func (p *pruner) choose(ctx context.Context, labels []label, options PruneOptions) (kept, dropped []label, err error) {
	whole, lastOfRun := 0, map[label]bool{}
	for _, l := range slices.Backward(labels) {
		run := label{run: l.run, runID: l.runID}
		stays := whole < options.Keep || !lastOfRun[run]
		if p.needs[l] == nil {
			m, err := p.load(ctx, l)
			switch {
			case err == nil:
				p.learn(m)
			case !errors.As(err, new(*Damage)), stays && !options.Damaged:
				return nil, nil, err
			default:
				stays = false
			}
		}
		if stays {
			kept = append(kept, l)
		} else {
			dropped = append(dropped, l)
		}
		if p.needs[l] != nil {
			whole, lastOfRun[run] = whole+1, true
		}
	}
	slices.Reverse(kept)
	slices.Reverse(dropped)
	return kept, dropped, nil
}

// doomed returns the files under pieces/ that can go, with their sizes where those were listed.
// Strays are looked for once: a listing of every piece is dear.
func (p *pruner) doomed(ctx context.Context, kept, dropped []label, oldest time.Time) (map[string]int64, error) {
	doomed := map[string]int64{}
	for piece := range p.loose {
		doomed[piece.String()] = 0
	}
	for _, l := range dropped {
		for _, piece := range p.needs[l] {
			doomed[piece.String()] = 0
		}
	}
	if !p.swept {
		listed, err := p.store.List(ctx, p.key("pieces"))
		if err != nil {
			return nil, err
		}
		for _, object := range listed {
			if _, named := doomed[object.Name]; named || object.Modified.Before(oldest) && pieceFile.MatchString(object.Name) {
				doomed[object.Name] = object.Size
			}
		}
		p.swept = true
	}
	for _, l := range kept {
		for _, piece := range p.needs[l] {
			delete(doomed, piece.String())
		}
	}
	return doomed, nil
}

var pieceFile = regexp.MustCompile(`^([0-9a-f]{64}|` + regexp.QuoteMeta(partialPrefix) + `\w+)$`)

func (p *pruner) remove(ctx context.Context, mark *mark, keys []string) error {
	return inParallel(ctx, len(keys), func(ctx context.Context, i int, _ *buffer) error {
		if mark.age() > pruningLasts/2 {
			return errors.New("pruning was held up for so long that a save may have begun")
		}
		ctx, cancel := context.WithTimeout(ctx, pruningLasts/4)
		defer cancel()
		return p.store.Delete(ctx, keys[i])
	})
}
