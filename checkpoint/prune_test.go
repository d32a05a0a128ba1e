package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
)

func TestTheNewestGenerationsAndEachRunsLastStay(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(tree{"frozen": noise(1, packBelow)})
		for _, run := range []string{"a", "b"} {
			w := s.writer(run, 1, WriterOptions{Keep: 3})
			for i := range 5 {
				s.write(tree{"w": fmt.Sprint(run, i)})
				s.save(w, DuringJob)
			}
		}
		s.wantWhole(5, 8, 9, 10)
		if len(s.keys("/pieces/")) != 5 {
			s.Errorf("pieces: %v", s.keys("/pieces/"))
		}
		for _, dry := range []bool{true, false} {
			if pruned, err := Prune(s.Context(), s, testName, PruneOptions{Keep: 1, DryRun: dry}); err != nil || !slices.Equal(pruned.Generations, []int{8, 9}) || pruned.Bytes != 4 {
				s.Errorf("pruned %+v, %v", pruned, err)
			}
		}
		s.wantWhole(5, 10)
	})
}

func TestStrayPiecesGoAfterADay(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(tree{"w": "kept"})
		s.byHand(0)
		s.must(s.Put(s.Context(), s.pieceKeyOf("stray"), []byte("stray")))
		for want, wait := range []time.Duration{strayAge - time.Hour, 2 * time.Hour} {
			time.Sleep(wait)
			if pruned, err := Prune(s.Context(), s, testName, PruneOptions{Keep: 1}); err != nil || pruned.Pieces != want {
				s.Errorf("pruned %+v, %v", pruned, err)
			}
		}
		s.wantWhole(1)
	})
}

func TestAListingThatLagsLosesNothing(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.listed = map[string]Object{}
		for i, content := range []string{"a", "b", "c", "a", "d"} {
			if i == 2 {
				s.listed = maps.Clone(s.objects)
			}
			s.write(tree{"w": content})
			s.byHand(2)
			s.wantLatest(tree{"w": content})
		}
		s.wantWhole(4, 5)

		// The writer dies before it has updated its list.
		hint := s.content[series{name: testName}.key("latest")]
		s.write(tree{"w": "e"})
		s.byHand(0)
		s.content[series{name: testName}.key("latest")] = hint
		s.wantLatest(tree{"w": "e"})
	})
}

// Content comes round again, so that a save keeps finding pieces that a pruner is about to delete.
func TestPruningAtAnyMomentBreaksNoSave(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				var mu sync.Mutex
				random := rand.New(rand.NewPCG(seed, 0))
				s.before = func(string, string) error {
					mu.Lock()
					delay := time.Duration(random.ExpFloat64() * float64(time.Second))
					mu.Unlock()
					time.Sleep(delay)
					return nil
				}
				if seed%2 == 0 {
					s.listed = map[string]Object{}
				}
				ctx, stop := context.WithCancel(s.Context())
				var pruning sync.WaitGroup
				pruning.Go(func() {
					for clock.Sleep(ctx, 5*time.Second) == nil {
						_, _ = Prune(ctx, s, testName, PruneOptions{Keep: 1})
					}
				})
				w := s.writer("r", 1, WriterOptions{})
				for i := range 12 {
					s.write(tree{"w": fmt.Sprint(i % 2)})
					m := s.save(w, DuringJob).Manifest
					if _, err := Restore(s.Context(), s, m, s.TempDir(), RestoreOptions{}); err != nil {
						s.Error(err)
					}
					time.Sleep(time.Duration(seed) * time.Second / 2)
				}
				stop()
				pruning.Wait()
			})
		})
	}
}

func TestNothingIsPrunedUnlessEveryKeptManifestWasRead(t *testing.T) {
	// Generation 2 is the last of its run, and 4 and 5 are the newest.
	for _, generation := range []int{2, 4, 5} {
		for name, spoil := range map[string]func(*shelf, string){
			"missing": func(s *shelf, key string) { delete(s.objects, key) },
			"torn":    func(s *shelf, key string) { s.content[key] = s.content[key][:20] },
		} {
			t.Run(fmt.Sprint(name, generation), func(t *testing.T) {
				onShelf(t, func(s *shelf) {
					for i, run := range []string{"a", "a", "b", "b", "b"} {
						s.write(tree{"w": fmt.Sprint(i)})
						s.save(s.writer(run, 1, WriterOptions{}), DuringJob)
					}
					time.Sleep(2 * strayAge)
					key := s.keys("/manifests/")[generation-1]
					object, content := s.objects[key], s.content[key]
					spoil(s, key)

					_, err := Prune(s.Context(), s, testName, PruneOptions{Keep: 2})
					if !errors.As(err, new(*Damage)) {
						s.Errorf("by hand: %v", err)
					}
					s.write(tree{"w": "new"})
					saved, err := s.writer("b", 2, WriterOptions{Keep: 3}).Save(s.Context(), Source{Dir: s.dir}, DuringJob, time.Now(), nil)
					if err != nil || !errors.As(saved.PruneErr, new(*Damage)) {
						s.Errorf("after a save: %v, %v", err, saved.PruneErr)
					}
					s.objects[key], s.content[key] = object, content
					s.wantWhole(1, 2, 3, 4, 5, 6)

					spoil(s, key)
					_, err = Prune(s.Context(), s, testName, PruneOptions{Keep: 9, Damaged: true})
					s.must(err)
					s.wantWhole(slices.Delete([]int{1, 2, 3, 4, 5, 6}, generation-1, generation)...)
				})
			})
		}
	}
}
