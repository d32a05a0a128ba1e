package checkpoint

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func (s *shelf) saveFrom(source Source, moment Moment) Saved {
	s.Helper()
	saved, err := s.writer("r", 1, WriterOptions{}).Save(s.Context(), source, moment, time.Now(), nil)
	s.must(err)
	return saved
}

func pathsOf(left []LeftOut) (paths []string) {
	for _, out := range left {
		paths = append(paths, out.Path)
	}
	return paths
}

func TestWhatALinkPointsToArrives(t *testing.T) {
	// The source is the folder out, and ROOT stands for the folder that holds it.
	for name, c := range map[string]struct {
		files, want tree
		pattern     string
		left        []string
	}{
		"a file outside":   {files: tree{"w": "1", "out/a": "-> ../w", "out/b": "-> ROOT/w"}, want: tree{"a": "1", "b": "1"}},
		"a folder outside": {files: tree{"d/w": "1", "d/l": "-> w", "d/up": "-> ../x", "x": "2", "out/a": "-> ../d"}, want: tree{"a/w": "1", "a/l": "-> w", "a/up": "2"}},
		"inside": {
			files: tree{"out/d/w": "1", "out/a": "-> d/w", "out/b": "-> a", "out/d/c": "-> ROOT/out/d/w", "out/e": "-> ../out/d", "hop": "-> out/d/w", "out/f": "-> ../hop"},
			want:  tree{"d/w": "1", "a": "-> d/w", "b": "-> a", "d/c": "-> w", "e": "-> d", "f": "-> d/w"},
		},
		"no data":         {files: tree{"out/a": "-> ../gone", "out/b": "-> /dev/null"}, want: tree{"a": "-> ../gone", "b": "-> /dev/null"}},
		"an ancestor":     {files: tree{"x": "2", "out/w": "1", "out/up": "-> ..", "out/all": "-> /"}, want: tree{"w": "1"}, left: []string{"all", "up"}},
		"a ring of links": {files: tree{"out/w": "1", "out/a": "-> b", "out/b": "-> a"}, want: tree{"w": "1"}, left: []string{"a", "b"}},
		"a ring of folders": {
			files: tree{"p/w": "1", "p/q": "-> ../q", "q/p": "-> ../p", "q/out": "-> ../out", "q/up": "-> ..", "out/p": "-> ../p"},
			want:  tree{"p/w": "1", "p/q/p": "-> ..", "p/q/out": "-> ../.."}, left: []string{"p/q/up"},
		},
		"not matched":     {pattern: "*.pt", files: tree{"out/blob": "1", "out/a.pt": "-> blob", "out/b.pt": "-> a.pt", "out/c.pt": "2", "out/d.pt": "-> c.pt"}, want: tree{"a.pt": "1", "b.pt": "1", "c.pt": "2", "d.pt": "-> c.pt"}},
		"on a glob's way": {pattern: "**/*.pt", files: tree{"d/a.pt": "1", "d/x": "2", "d/back": "-> ../out", "out/run": "-> ../d", "out/up": "-> .."}, want: tree{"run/a.pt": "1"}},
	} {
		for _, asIs := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				onShelf(t, func(s *shelf) {
					for name, content := range c.files {
						s.write(tree{name: strings.ReplaceAll(content, "ROOT", s.dir)})
					}
					saved := s.saveFrom(Source{Dir: filepath.Join(s.dir, "out"), Pattern: c.pattern, AsIs: asIs}, AfterSuccess)
					if !slices.Equal(pathsOf(saved.LeftOut), c.left) {
						s.Errorf("left out: %v", saved.LeftOut)
					}
					s.wantLatest(c.want)
				})
			})
		}
	}
}

func TestWhatIsSkippedIsNeitherEnteredNorReported(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(tree{"big": "12345", "out/a": "1", "out/d/b": "2", "out/.env": "key", "out/alias": "-> .env", "out/far": "-> ../big"})
		saved := s.saveFrom(Source{Dir: filepath.Join(s.dir, "out"), AsIs: true, Skip: func(name string, info fs.FileInfo) bool {
			if name == "d/b" {
				s.Error("a skipped folder was entered")
			}
			return name == "d" || name == ".env" || info.Mode().IsRegular() && info.Size() == 5
		}}, ByHand)
		if len(saved.LeftOut) > 0 {
			s.Errorf("left out: %v", saved.LeftOut)
		}
		s.wantLatest(tree{"a": "1", "alias": "-> .env"})
	})
}

func TestALinkDoesNotLeadAFolderStoreIntoItself(t *testing.T) {
	onShelf(t, func(s *shelf) {
		s.write(tree{"disk/w": "1", "disk/store/old": "2", "out/disk": "-> ../disk"})
		store := openDir(s.dir+"/disk/store", newPacer(0))
		w, err := NewWriter(s.Context(), store, WriterOptions{Origin: Origin{Name: "n", RunID: "r"}})
		s.must(err)
		saved, err := w.Save(s.Context(), Source{Dir: s.dir + "/out"}, AfterSuccess, time.Now(), nil)
		s.must(err)
		if saved.Manifest.Files != 1 {
			s.Errorf("saved %v", saved.Manifest.entries)
		}
	})
}
