package checkpoint

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

func TestRestoreKeepsWhatItDisplacesAndFetchesOnlyWhatDiffers(t *testing.T) {
	onShelf(t, func(s *shelf) {
		same := noise(1, packBelow)
		s.write(tree{"d/w": "saved", "same": same, "e/same": "s"})
		s.byHand(0)
		s.once("get", hashOf([]byte(same)).String(), func() { s.Error("a file that was there is fetched") })
		dir := tree{"d/w": "mine!", "same": same, "other": "o", "e": "a file"}.Write(s, s.TempDir())
		restored, err := s.restore(dir)
		s.must(err)
		union(tree{"d/w": "saved", "same": same, "other": "o", "e/same": "s"}, in(filepath.Base(restored.Aside), tree{"d/w": "mine!", "e": "a file"})).Check(s, dir)
		if !slices.Equal(restored.Displaced, []string{"d/w", "e"}) {
			s.Errorf("displaced: %q", restored.Displaced)
		}
	})
}

func TestRestoreLeavesAloneTheLinksThatASaveFollowed(t *testing.T) {
	onShelf(t, func(s *shelf) {
		files := tree{
			"w": "1", "d/sub/x": "2", "d/y": "3", "out/own": "4",
			"out/file": "-> ../w", "out/folder": "-> ../d", "out/twice": "-> ../d", "out/absolute": "-> " + s.dir + "/out/own",
		}
		s.write(files)
		s.saveFrom(Source{Dir: s.dir + "/out"}, AfterSuccess)
		s.remove("d/sub")
		restored, err := s.restore(s.dir + "/out")
		s.must(err)
		if len(restored.Displaced) > 0 {
			s.Errorf("displaced: %q", restored.Displaced)
		}
		files.Check(s, s.dir)
	})
}

func TestTimesFromAClockThatWasAheadAreMovedBackInOrder(t *testing.T) {
	onShelf(t, func(s *shelf) {
		time.Sleep(8 * time.Hour)
		s.write(tree{"a.pt": torch("1"), "b.pt": torch("2")})
		m, dir := s.byHand(0).Manifest, s.TempDir()
		restored, err := Restore(s.Context(), s, m, dir, RestoreOptions{Backdate: true})
		s.must(err)
		tree{"c.pt": torch("3")}.Write(s, dir)
		found, err := Source{Dir: dir}.scan()
		s.must(err)
		a, b, c := found.entries[0].Modified, found.entries[1].Modified, found.entries[2].Modified
		if a >= b || b >= c || restored.Manifest.entries[1].Modified != b {
			s.Errorf("the times are %d, %d and %d", a, b, c)
		}
	})
}

func (s *shelf) pieceKeyOf(content string) string {
	return series{name: testName}.pieceKey(hashOf([]byte(content)))
}

func (s *shelf) newestManifest() string { return slices.Max(s.keys("/manifests/")) }

func TestADamagedGenerationGivesWayToTheOneBefore(t *testing.T) {
	for name, damage := range map[string]func(*shelf){
		"flipped piece":    func(s *shelf) { s.content[s.pieceKeyOf("second")][0]++ },
		"short piece":      func(s *shelf) { s.content[s.pieceKeyOf("second")] = []byte{2} },
		"missing piece":    func(s *shelf) { delete(s.objects, s.pieceKeyOf("second")) },
		"torn manifest":    func(s *shelf) { s.content[s.newestManifest()] = s.content[s.newestManifest()][:60] },
		"flipped manifest": func(s *shelf) { s.content[s.newestManifest()][70] ^= 1 },
		"missing manifest": func(s *shelf) { delete(s.objects, s.newestManifest()) },
	} {
		t.Run(name, func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				w := s.writer("r", 1, WriterOptions{})
				for _, content := range []string{"first", "second"} {
					s.write(tree{"w": content})
					s.save(w, DuringJob)
				}
				damage(s)
				m := s.wantLatest(tree{"w": "first"}).Manifest
				if all, err := Verify(s.Context(), s, testName, 0, nil); err != nil || all[0].Damage == nil || all[1].Damage != nil || len(m.Passed) != 1 || m.Passed[0].Generation != 2 {
					s.Errorf("passed over %v; verified %+v, %v", m.Passed, all, err)
				}
				// A job that is repeatable comes to the very same bytes, and must not take the store's for them.
				s.save(s.writer("r", 2, WriterOptions{Base: m}), DuringJob)
				s.wantLatest(tree{"w": "second"})
			})
		})
	}
}

func TestOnlyWhatARunCameFromStandsInForIt(t *testing.T) {
	for _, fresh := range []bool{false, true} {
		t.Run(fmt.Sprint(fresh), func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				s.write(tree{"w": "first"})
				base := s.save(s.writer("a", 1, WriterOptions{}), DuringJob).Manifest
				s.write(tree{"w": "second"})
				if fresh {
					base = nil
				}
				s.save(s.writer("b", 1, WriterOptions{Base: base}), DuringJob)
				delete(s.objects, s.pieceKeyOf("second"))
				dir := tree{"w": "mine"}.Write(s, s.TempDir())
				if _, err := s.restore(dir); fresh != errors.As(err, new(*Damage)) || errors.Is(err, ErrNotFound) {
					s.Errorf("got %v", err)
				} else if fresh {
					tree{"w": "mine"}.Check(s, dir)
				}
			})
		})
	}
}

func TestAStoreThatDoesNotAnswerIsNoReasonToFallBack(t *testing.T) {
	onShelf(t, func(s *shelf) {
		for _, content := range []string{"first", "second"} {
			s.write(tree{"w": content})
			s.byHand(0)
		}
		for _, key := range []string{s.pieceKeyOf("second"), s.newestManifest()} {
			s.before = func(_, asked string) error { return map[string]error{key: io.ErrUnexpectedEOF}[asked] }
			if _, err := s.restore(s.TempDir()); !errors.Is(err, io.ErrUnexpectedEOF) {
				s.Errorf("%s: %v", key, err)
			}
		}
	})
}

func packed(text string) []byte {
	packer, _ := zstd.NewWriter(nil)
	return packer.EncodeAll([]byte(text), nil)
}

const (
	helloHash  = "ea8f163db38682925e4491c5e58d4bb3506ef8c14eb78a86e908c5624a67200f"
	helloFile  = `"type":"file","mode":420,"size":5,"extents":[{"blake3":"` + helloHash + `","size":5}]}`
	firstLabel = "000001-000001-000000003-k3x9q2.jsonl.zst"
)

func (s *shelf) plant(format, files int, entries ...string) {
	head := fmt.Sprintf(`{"format":%d,"name":"exp","run_id":"k3x9q2","attempt":1,"run":1,"generation":3,"finished":true,"created":"2027-01-05T14:10:00Z","files":%d}`, format, files)
	at := series{name: testName}
	s.must(s.Put(s.Context(), at.key("manifests", firstLabel), packed(strings.Join(append([]string{head}, entries...), "\n"))))
	s.must(s.Put(s.Context(), at.key("pieces", helloHash), []byte("hello")))
}

func TestAManifestCannotWriteOutsideItsFolder(t *testing.T) {
	for name, entries := range map[string][]string{
		"parent":   {`{"path":"../z",` + helloFile},
		"hidden":   {`{"path":"a/../../z",` + helloFile},
		"absolute": {`{"path":"/tmp/z",` + helloFile},
		"encoded":  {`{"path":{"base64":"Li4veg=="},` + helloFile},
		"link":     {`{"path":"l","type":"symlink","target":".."}`, `{"path":"l/z",` + helloFile},
		"twice":    {`{"path":"l","type":"symlink","target":"../z"}`, `{"path":"l",` + helloFile},
	} {
		t.Run(name, func(t *testing.T) {
			onShelf(t, func(s *shelf) {
				s.plant(1, len(entries), entries...)
				parent := tree{"out/a": "old"}
				dir := parent.Write(s, s.TempDir())
				if _, err := s.restore(dir + "/out"); !errors.As(err, new(*Damage)) {
					s.Errorf("got %v", err)
				}
				parent.Check(s, dir)
			})
		})
	}
}

func TestNewestInPassesOverWhatElseLiesThere(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(trainerStep(100))
		s.byHand(0)
		s.write(trainerStep(900))
		restored, err := s.restore(s.dir)
		s.must(err)
		if restored.Manifest.NewestIn(Source{Dir: s.dir}) != filepath.Join(s.dir, "checkpoint-100") {
			s.Error("another run's step was chosen")
		}
	})
}
