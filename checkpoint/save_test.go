package checkpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestEverythingAboutAFileSurvives(t *testing.T) {
	onShelf(t, func(s *shelf) {
		files := tree{"权重/big": noise(1, pieceSize+packBelow+5), "empty": "", "link": "-> 权重/big", "dangling": "-> /nowhere", "run.sh": "#!/bin/sh", "a b\n\"c": "x"}
		if runtime.GOOS == "linux" {
			files["\xc4\xa3\xd0\xcd"] = "GBK"
		}
		s.write(files)
		old := time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC)
		s.must(errors.Join(os.Mkdir(s.dir+"/hollow", 0o750), os.Chmod(s.dir+"/权重/big", 0o440)))
		for _, name := range []string{"run.sh", "权重/big", "权重", "hollow", "empty"} {
			s.must(os.Chtimes(filepath.Join(s.dir, name), old, old))
		}
		s.once("put", "/manifests/", func() {
			if pieces := s.keys("/pieces/"); len(pieces) != 3 {
				s.Errorf("the manifest comes after %v", pieces)
			}
		})
		s.byHand(0)

		dir := s.TempDir()
		_, err := s.restore(dir)
		s.must(err)
		for name := range union(files, tree{"权重": "", "hollow": ""}) {
			want, _ := os.Lstat(filepath.Join(s.dir, name))
			got, err := os.Lstat(filepath.Join(dir, name))
			s.must(err)
			if got.Mode() != want.Mode() || got.Mode()&fs.ModeSymlink == 0 && !got.ModTime().Equal(want.ModTime()) {
				s.Errorf("%q: %v %v", name, got.Mode(), got.ModTime())
			}
		}
		files.Check(s, dir)
	})
}

func TestOrderIsByRunAttemptAndGeneration(t *testing.T) {
	onShelf(t, func(s *shelf) {
		if _, err := s.restore(s.TempDir()); !errors.Is(err, ErrNotFound) {
			s.Fatalf("an empty store: %v", err)
		}
		step := func(w *Writer, content string) {
			s.write(tree{"w": content})
			s.save(w, AfterFailure)
		}
		zombie := s.writer("z", 1, WriterOptions{})
		step(zombie, "1")
		step(s.writer("z", 2, WriterOptions{}), "2")
		step(zombie, "late, from the first attempt")
		s.wantLatest(tree{"w": "2"})

		for i, w := range []func() *Writer{
			func() *Writer { return s.writer("hand", 0, WriterOptions{}) }, func() *Writer { return s.writer("a", 1, WriterOptions{}) }, func() *Writer { return s.writer("hand", 0, WriterOptions{}) },
		} {
			step(w(), fmt.Sprint("run ", i))
			s.wantLatest(tree{"w": fmt.Sprint("run ", i)})
		}
		if m, err := Latest(s.Context(), s, testName, "z"); err != nil || m.Attempt != 2 {
			s.Errorf("the earlier run's last: %+v, %v", m, err)
		}
	})
}

func TestNothingNewWritesNothing(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(tree{"last.pt": torch("1"), "train.log": "a"})
		w := s.writer("r", 1, WriterOptions{})
		s.save(w, DuringJob)
		s.before = func(verb, key string) error {
			if verb != "get" {
				s.Errorf("%s %s", verb, key)
			}
			return nil
		}
		s.byHand(3)
		s.write(tree{"train.log": "ab"})
		s.save(w, DuringJob)

		s.before = nil
		s.remove("last.pt")
		s.save(w, AfterFailure)
		if s.save(w, AfterSuccess).Manifest == nil {
			s.Error("success is not recorded")
		}
		s.remove(".")
		if s.save(w, DuringJob).Manifest != nil {
			s.Error("an empty folder hides the checkpoint")
		}
	})
}

func TestTablesAndPicturesAloneMakeAGenerationOnlyIfNothingIsBeingTrained(t *testing.T) {
	onShelf(t, func(s *shelf) {
		w := s.writer("r", 1, WriterOptions{})
		for i, step := range []struct {
			files tree
			saved bool
		}{{tree{"last.pt": torch("1")}, true}, {tree{"1.png": "x"}, true}, {tree{"a.jsonl": "x"}, true},
			{tree{"last.pt": torch("22")}, true}, {tree{"2.png": "x", "a.jsonl": "xx"}, false}} {
			s.write(step.files)
			if (s.save(w, DuringJob).Manifest != nil) != step.saved {
				s.Errorf("step %d: saved is not %v", i, step.saved)
			}
		}
	})
}

func TestAChangeIsSeenAlthoughTheTimeWasPutBack(t *testing.T) {
	t.Parallel()
	s := &shelf{T: t, dir: tree{"w": "one"}.Write(t, t.TempDir()), objects: map[string]Object{}, content: map[string][]byte{}}
	old := time.Unix(1, 0)
	s.must(os.Chtimes(s.dir+"/w", old, old))
	s.byHand(0)
	s.must(os.Rename(tree{"w": "two"}.Write(t, t.TempDir())+"/w", s.dir+"/w"))
	s.must(os.Chtimes(s.dir+"/w", old, old))
	s.byHand(0)
	s.wantLatest(tree{"w": "two"})
}

func TestWhatTheStoreHasIsNotSentAgain(t *testing.T) {
	onShelf(t, func(s *shelf) {
		frozen, small := noise(1, 2*pieceSize+300<<10), noise(2, 300<<10)
		wantSent := func(most int, files tree) {
			s.Helper()
			s.sent = 0
			s.write(files)
			if saved := s.byHand(0); s.sent > most || saved.Sent != int64(s.sent) {
				s.Errorf("%d bytes were sent, and %d reported", s.sent, saved.Sent)
			}
			s.wantLatest(testfiles.Read(s, s.dir))
		}
		wantSent(len(frozen)+len(small)+2000, tree{"a/last.pt": torchFile("last", "9", frozen, small, "x"), "a/best.pt": torchFile("best", "9", frozen, small, "x")})
		wantSent(1000, tree{"a/last.pt": torchFile("last", "10", frozen, small, "y")}) // every tensor has moved
		s.must(os.Rename(s.dir+"/a", s.dir+"/b"))
		wantSent(0, nil)
	})
}

func TestSmallFilesArePacked(t *testing.T) {
	onShelf(t, func(s *shelf) {
		files := tree{}
		for i := range 300 {
			files[fmt.Sprint("d", i%7, "/", i)] = noise(byte(i), 20_000+i)
		}
		s.write(files)
		s.byHand(1)
		if len(s.keys("/pieces/")) != 2 {
			s.Errorf("pieces: %v", s.keys("/pieces/"))
		}
		s.wantLatest(files)

		// Once little of a pack is in use, the rest moves out of it.
		s.remove("d0", "d1", "d2", "d3", "d4", "d5")
		s.byHand(1)
		s.write(tree{"new": "x"})
		s.byHand(1)
		if len(s.keys("/pieces/")) > 2 || s.objects[s.keys("/pieces/")[0]].Size > pieceSize/2 {
			s.Errorf("pieces: %v", s.objects)
		}
		s.wantLatest(testfiles.Read(s, s.dir))
	})
}

func TestAnInterruptedSaveGoesOnWhereItWas(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(tree{"w": "first"})
		s.byHand(1)
		files := tree{"w": noise(1, 3*pieceSize)}
		for i := range 12 {
			files[fmt.Sprint(i)] = noise(byte(10+i), 600_000)
		}
		s.write(files)
		var puts atomic.Int32
		s.before = func(verb, key string) error {
			if verb == "put" && strings.Contains(key, "/pieces/") && puts.Add(1) == 4 {
				time.Sleep(time.Second)
				return errors.New("the link broke")
			}
			return nil
		}
		if _, err := s.writer("hand", 0, WriterOptions{}).Save(s.Context(), Source{Dir: s.dir}, ByHand, time.Now(), nil); err == nil {
			s.Fatal("the save succeeded")
		}
		s.wantLatest(tree{"w": "first"})
		for _, wait := range []time.Duration{0, 2 * savingLasts} {
			time.Sleep(wait)
			_, err := Prune(s.Context(), s, testName, PruneOptions{Keep: 1})
			s.must(err)
		}
		s.sent = 0
		if s.byHand(1).Sent > pieceSize {
			s.Errorf("%d bytes were sent again", s.sent)
		}
		s.wantLatest(files)
	})
}

func TestWeightsAreCompressedOnlyOverASlowLink(t *testing.T) {
	random, weights := rand.New(rand.NewPCG(1, 1)), make([]byte, 0, pieceSize)
	for len(weights) < cap(weights) {
		weights = binary.LittleEndian.AppendUint16(weights, uint16(math.Float32bits(float32(random.NormFloat64()*0.02))>>16))
	}
	for uplink, want := range map[int][2]float64{10e6: {0.65, 0.73}, 2000e6: {1, 1}} {
		t.Run(fmt.Sprint(uplink), func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				s.uplink = uplink
				w := s.writer("r", 1, WriterOptions{})
				s.write(tree{"first": noise(1, pieceSize)})
				s.save(w, DuringJob)
				s.write(tree{"bf16": string(weights)})
				if share := float64(s.save(w, DuringJob).Sent) / pieceSize; share < want[0] || share > want[1] {
					s.Errorf("%.3f of the bytes were sent", share)
				}
				s.wantLatest(testfiles.Read(s, s.dir))
			})
		})
	}
}

func TestPatterns(t *testing.T) {
	for pattern, want := range map[string]tree{
		"*.pt": {"a.pt": "1"}, "**/*.pt": {"a.pt": "1", "deep/b.pt": "4"}, "ckpt-*": {"ckpt-1/x": "3"}, "*/x": {"ckpt-1/x": "3"}, "[a]": {"[a]": "6"},
	} {
		t.Run(pattern, func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				s.write(tree{"a.pt": "1", "log": "2", "ckpt-1/x": "3", "deep/b.pt": "4", ".snipe-replaced-1/a.pt": "5", "[a]": "6"})
				var done, total int64
				_, err := s.writer("r", 1, WriterOptions{}).Save(s.Context(), Source{Dir: s.dir, Pattern: pattern}, AfterSuccess, time.Now(), func(d, t int64) { done, total = d, t })
				s.must(err)
				if done != total || total != int64(len(want)) {
					s.Errorf("progress ended at %d of %d", done, total)
				}
				s.wantLatest(want)
			})
		})
	}
}

func TestASaveIsDueOnceSomethingNewHoldsStill(t *testing.T) {
	onShelf(t, func(s *shelf) {
		w := s.writer("r", 1, WriterOptions{})
		for i, step := range []struct {
			write tree
			due   bool
		}{
			{tree{"train.log": "1"}, false}, {nil, false},
			{tree{"model.pt": torch("1")}, false}, {tree{"optim.pt": torch("1")}, false}, {tree{"train.log": "12", "other": "x"}, true},
		} {
			s.write(step.write)
			if w.Due(Source{Dir: s.dir}) != step.due {
				s.Errorf("step %d: not %v", i, step.due)
			}
		}
		s.save(w, DuringJob)
		if w.Due(Source{Dir: s.dir}) {
			s.Error("due again")
		}
	})
}

func TestOverlappingSavesByHandBothStay(t *testing.T) {
	onShelf(t, func(s *shelf) {
		for i, w := range []*Writer{s.writer("hand", 0, WriterOptions{}), s.writer("hand", 0, WriterOptions{})} {
			s.write(tree{"a.pt": torch(strings.Repeat("w", i))})
			s.save(w, ByHand)
		}
		s.wantWhole(1, 2)
	})
}

func TestOneFileThatIsALinkIsSavedWithItsData(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(tree{"epoch=1.ckpt": torch("1"), "last.ckpt": "-> epoch=1.ckpt"})
		_, err := s.writer("r", 1, WriterOptions{}).Save(s.Context(), Source{Dir: s.dir, Pattern: "last.ckpt"}, AfterFailure, time.Now(), nil)
		s.must(err)
		s.wantLatest(tree{"last.ckpt": torch("1")})
	})
}
