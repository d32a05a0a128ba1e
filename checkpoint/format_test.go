package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// The bytes below are format 1 as docs/reference/formats.md gives it. Every later version must restore them.
func TestFormat1AsDocumented(t *testing.T) {
	onShelf(t, func(s *shelf) {
		planes := strings.Repeat("ab", 100)
		entries := []string{
			`{"path":"d","type":"dir","mode":493}`,
			`{"path":"d/packed","type":"file","mode":420,"size":3,"extents":[{"blake3":"` + hashOf([]byte("ell")).String() + `","size":3,"pack":"` + helloHash + `","pack_size":5,"at":1}]}`,
			`{"path":"d/planes","type":"file","mode":420,"size":200,"extents":[{"blake3":"` + hashOf([]byte(planes)).String() + `","size":200}]}`,
			`{"path":"d/w","modified_ns":1799158140000000000,` + helloFile, `{"path":"last","type":"symlink","target":"d/w"}`,
		}
		s.plant(1, 4, entries...)
		s.must(s.Put(s.Context(), s.pieceKeyOf(planes), slices.Concat([]byte{2}, packed(strings.Repeat("a", 100)), packed(strings.Repeat("b", 100)))))
		s.wantLatest(tree{"d/packed": "ell", "d/planes": planes, "d/w": "hello", "last": "-> d/w"})

		s.plant(2, 4, entries...)
		if _, err := s.restore(s.TempDir()); !errors.Is(err, errNewerFormat) {
			s.Errorf("a later format: %v", err)
		}
		if _, err := Prune(s.Context(), s, testName, PruneOptions{Keep: 1, Unfinished: true}); !errors.Is(err, errNewerFormat) {
			s.Errorf("pruning a later format: %v", err)
		}
	})
}

// releasedTree is generation 2 in testdata/format1: packed files, several pieces compressed in planes, a link and a script.
func releasedTree() tree {
	return tree{
		"step-2/model.safetensors": safetensors(strings.Repeat("\x3c\x01\x3c\x82\xbc\x43\x3c\xf4", 600_000)),
		"配置/a.yaml":                "lr: 0.1\r\n", "run.sh": "#!/bin/sh\n", "empty": "", "last": "-> step-2",
	}
}

// testdata/format1 is a store as the first release wrote it. Never write it anew: a later format gets a folder beside it.
func TestAStoreOfTheFirstReleaseIsRestoredAndCarriedOn(t *testing.T) {
	onShelf(t, func(s *shelf) {
		for key, content := range testfiles.Read(s, "testdata/format1") {
			s.must(s.Put(s.Context(), key, []byte(content)))
		}
		s.wantWhole(1, 2)
		restored, err := s.restore(s.dir)
		s.must(err)
		releasedTree().Check(s, s.dir)
		m, created := restored.Manifest, time.Date(2027, time.January, 5, 14, 10, 0, 0, time.UTC)
		if m.Origin != (Origin{testName, "k3x9q2", 1, "c0ffee"}) || m.Run != 1 || m.Generation != 2 || !m.Finished || !m.Created.Equal(created) {
			s.Errorf("the manifest reads %+v", m)
		}
		if info, err := os.Stat(filepath.Join(s.dir, "run.sh")); err != nil || info.Mode() != 0o755 || !info.ModTime().Equal(created.AddDate(-1, 0, 0)) {
			s.Errorf("the script is %+v, %v", info, err)
		}

		s.write(tree{"new": "new"})
		if saved := s.byHand(1); saved.Sent != 3 {
			s.Errorf("%d bytes were sent for a change of 3", saved.Sent)
		}
		s.wantWhole(2, 3)
		s.wantLatest(union(releasedTree(), tree{"new": "new"}))
	})
}
