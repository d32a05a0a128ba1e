package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// series is one name's part of a store.
type series struct {
	store Store
	name  string
}

var (
	plainName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	manifestName = regexp.MustCompile(`^(\d{6})-(\d{6})-(\d{9})-([A-Za-z0-9._-]+)\.jsonl\.zst$`)
)

// keyPart keeps keys to the characters that every service lists correctly.
func keyPart(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "_" + hex.EncodeToString([]byte(name))
}

func (s series) key(parts ...string) string {
	return keyPart(s.name) + "/" + strings.Join(parts, "/")
}

func (s series) pieceKey(piece hash) string { return s.key("pieces", piece.String()) }

// label is what a manifest's file name says of it. The names sort as the checkpoints do.
type label struct {
	run, attempt, generation int
	runID                    string // as in a key
}

func (m *Manifest) label() label { return label{m.Run, m.Attempt, m.Generation, keyPart(m.RunID)} }

func (l label) String() string {
	return fmt.Sprintf("%06d-%06d-%09d-%s.jsonl.zst", l.run, l.attempt, l.generation, l.runID)
}

func (l label) sameRun(other label) bool { return l.run == other.run && l.runID == other.runID }

func parseLabel(file string) (l label, ok bool) {
	parts := manifestName.FindStringSubmatch(file)
	if parts == nil {
		return l, false
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(parts[i]) // the pattern admits only digits
		return n
	}
	return label{number(1), number(2), number(3), parts[4]}, true
}

func (s series) manifestKey(l label) string { return s.key("manifests", l.String()) }

// labels returns the name's checkpoints, oldest first. Listings may lag, and so may an object that is
// overwritten. So it also reads the last writer's own list, and tries the name that would come next.
func (s series) labels(ctx context.Context) ([]label, error) {
	var hint []byte
	var hintErr error
	var hinting sync.WaitGroup
	hinting.Go(func() { hint, hintErr = s.store.Get(ctx, s.key("latest"), nil) })
	listed, err := s.store.List(ctx, s.key("manifests"))
	hinting.Wait()
	if err != nil || hintErr != nil && !errors.Is(hintErr, ErrNotFound) {
		return nil, cmp.Or(err, hintErr)
	}
	files := strings.Fields(string(hint))
	for _, object := range listed {
		files = append(files, object.Name)
	}
	slices.Sort(files)
	var labels []label
	for _, file := range slices.Compact(files) {
		if l, ok := parseLabel(file); ok {
			labels = append(labels, l)
		}
	}
	for len(labels) > 0 {
		next := labels[len(labels)-1]
		next.generation++
		if there, err := s.has(ctx, s.manifestKey(next)); err != nil {
			return nil, err
		} else if !there {
			break
		}
		labels = append(labels, next)
	}
	return labels, nil
}

func (s series) has(ctx context.Context, key string) (bool, error) {
	_, err := s.store.Stat(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// announce writes the list that labels reads.
func (s series) announce(ctx context.Context, labels []label) error {
	var list bytes.Buffer
	for _, l := range labels {
		fmt.Fprintln(&list, l)
	}
	return s.store.Put(ctx, s.key("latest"), list.Bytes())
}

// manifestGone is the detail of a manifest that is named but not there. Unless it is the newest, it has been pruned.
const manifestGone = "its manifest is missing"

// load returns a [*Damage] only if the store has answered.
func (s series) load(ctx context.Context, l label) (*Manifest, error) {
	data, err := s.store.Get(ctx, s.manifestKey(l), nil)
	if errors.Is(err, ErrNotFound) {
		return nil, &Damage{l.generation, manifestGone}
	} else if err != nil {
		return nil, err
	}
	m, err := parseManifest(data)
	switch {
	case errors.Is(err, errNewerFormat):
		return nil, fmt.Errorf("generation %d: %w", l.generation, err)
	case err != nil:
		return nil, &Damage{l.generation, "its manifest: " + err.Error()}
	case m.label() != l:
		return nil, &Damage{l.generation, "its manifest is another checkpoint's"}
	}
	m.Name = s.name // the series may have been copied under another
	return m, nil
}

// each calls visit for every checkpoint, newest first, with its manifest or its damage.
func (s series) each(ctx context.Context, visit func(label, *Manifest, *Damage) error) error {
	labels, err := s.labels(ctx)
	for i := len(labels) - 1; i >= 0 && err == nil; i-- {
		var m *Manifest
		m, err = s.load(ctx, labels[i])
		damage, damaged := errors.AsType[*Damage](err)
		if damaged && damage.Detail == manifestGone && i < len(labels)-1 {
			err = nil
		} else if damaged || err == nil {
			err = visit(labels[i], m, damage)
		}
	}
	return err
}

// newestWhole returns the last of labels that can be read, within the run of the last.
func (s series) newestWhole(ctx context.Context, labels []label, passed []*Damage) (*Manifest, error) {
	for i, l := range slices.Backward(labels) {
		if !l.sameRun(labels[len(labels)-1]) {
			break
		}
		m, err := s.load(ctx, l)
		switch damage, damaged := errors.AsType[*Damage](err); {
		case err == nil:
			m.Passed = passed
			return m, nil
		case !damaged:
			return nil, err
		case damage.Detail != manifestGone || i == len(labels)-1 && len(passed) == 0:
			passed = append(passed, damage)
		}
	}
	errs := make([]error, len(passed))
	for i, damage := range passed {
		errs[i] = damage
	}
	return nil, cmp.Or(errors.Join(errs...), fmt.Errorf("checkpoint %q: %w", s.name, ErrNotFound))
}
