package checkpoint

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
)

// No store has a lock, so saving and pruning keep apart by marks. Each side writes its own and then looks
// for the other's, by its key: a pruner that finds one gives way, and a writer waits. Ages go by the store's clock.

const (
	// savingLasts is how long the pieces of a save that has fallen silent are left for it to go on with.
	savingLasts  = time.Hour
	pruningLasts = 2 * time.Minute
)

// mark is one that this process keeps fresh.
type mark struct {
	store        Store
	key, name    string
	stopRenewing func()
	// renewed is by the wall clock, which goes on while a laptop sleeps.
	renewed atomic.Int64
}

func (s series) setMark(ctx context.Context, key, name string, lasts time.Duration) (*mark, error) {
	m := &mark{store: s.store, key: key, name: name}
	renew := func(ctx context.Context) error {
		began := time.Now().UnixNano()
		err := s.store.Put(ctx, key, []byte(name))
		if err == nil {
			m.renewed.Store(began)
		}
		return err
	}
	if err := renew(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for clock.Sleep(ctx, lasts/4) == nil {
			_ = renew(ctx) // best effort: there are more tries before the mark expires
		}
	})
	m.stopRenewing = func() {
		cancel()
		renewing.Wait()
	}
	return m, nil
}

func (m *mark) age() time.Duration { return time.Duration(time.Now().UnixNano() - m.renewed.Load()) }

func (m *mark) remove(ctx context.Context) {
	m.stopRenewing()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	_ = m.store.Delete(ctx, m.key) // best effort: a mark that stays expires by itself
}

// markName is the same for whoever would go on with this writer's unfinished save.
func (w *Writer) markName(source Source) string {
	if w.last.Attempt > 0 {
		return keyPart(w.last.RunID)
	}
	host, _ := os.Hostname() // without a host name, the folder alone identifies the writer
	dir, _ := filepath.Abs(source.Dir)
	return "hand-" + hashOf([]byte(host + "\n" + dir)).String()[:12]
}

// markSaving returns once no piece can be deleted any more.
func (s series) markSaving(ctx context.Context, name string) (*mark, error) {
	m, err := s.setMark(ctx, s.key("saving", name), name, savingLasts)
	if err != nil {
		return nil, err
	}
	// A listing may not show the mark yet.
	if err = s.store.Put(ctx, s.key("last-saver"), []byte(name)); err == nil {
		err = s.awaitPruner(ctx, m)
	}
	if err != nil {
		m.stopRenewing()
		return nil, err
	}
	return m, nil
}

func (s series) awaitPruner(ctx context.Context, own *mark) error {
	for {
		pruning, err := s.store.Stat(ctx, s.key("pruning"))
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		if who, _ := s.store.Get(ctx, s.key("pruning"), nil); string(who) == own.name { // an earlier process of this writer left the mark, and has died
			return nil
		}
		saving, err := s.store.Stat(ctx, own.key)
		if err != nil || saving.Modified.Add(own.age()).Sub(pruning.Modified) > pruningLasts {
			return err
		}
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// otherSavers returns the marks of saves that are under way, or recently broke off, and those that have lapsed.
func (s series) otherSavers(ctx context.Context, now time.Time, labels []label) (live, lapsed []string, err error) {
	listed, err := s.store.List(ctx, s.key("saving"))
	if err != nil {
		return nil, nil, err
	}
	last, err := s.store.Get(ctx, s.key("last-saver"), nil)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, nil, err
	}
	names := []string{string(last)}
	for _, object := range listed {
		names = append(names, object.Name)
	}
	if len(labels) > 0 {
		names = append(names, labels[len(labels)-1].runID)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !plainName.MatchString(strings.TrimPrefix(name, "_")) {
			continue
		}
		switch object, err := s.store.Stat(ctx, s.key("saving", name)); {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, nil, err
		case now.Sub(object.Modified) < savingLasts:
			live = append(live, name)
		default:
			lapsed = append(lapsed, name)
		}
	}
	return live, lapsed, nil
}
