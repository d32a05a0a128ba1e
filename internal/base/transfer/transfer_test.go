package transfer

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

type tree = testfiles.Tree

func stream(t *testing.T, b *Bundle, err error) []byte {
	t.Helper()
	var data bytes.Buffer
	if err == nil {
		err = b.Write(&data, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestWorkdirHonoursIgnoreFiles(t *testing.T) {
	sent := tree{
		".gitignore": "\ufeff*.pt\r\n# note\r\n/data/\r\n", ".snipeignore": "!base.pt\nnotes\n", "base.pt": "w",
		"训练 1.py": "print", "sub/.gitignore": "*.tmp", "sub/data/x": "d", "a.tmp": "t", "link": "-> /somewhere",
	}
	dir := sent.Write(t, t.TempDir())
	tree{".git/HEAD": "h", "data/big": "b", "last.pt": "w", "notes": "n", "sub/b.tmp": "t", "results/r": "r"}.Write(t, dir)

	bundle, err := Workdir(dir, Secrets{}, "results")
	target := t.TempDir()
	got, err := Receive(bytes.NewReader(stream(t, bundle, err)), Landing{Dir: target})
	if err != nil || got.Files != bundle.Files || got.Bytes != bundle.Bytes {
		t.Fatalf("announced %+v, received %+v, %v", bundle, got, err)
	}
	sent.Check(t, target)
	if want := []string{".git/", "data/", "last.pt", "notes", "results/", "sub/b.tmp"}; !slices.Equal(bundle.LeftOut, want) {
		t.Errorf("left out %v", bundle.LeftOut)
	}
}

func TestAnUndecodablePatternIsRefusedAndSuchACommentIsNot(t *testing.T) {
	_, err := Workdir(tree{".snipeignore": "# \xd6\xd0\n*.pt\n\xca\xfd\xbe\xdd/\n"}.Write(t, t.TempDir()), Secrets{})
	if err == nil || !strings.Contains(err.Error(), ".snipeignore: line 3: this is not UTF-8") {
		t.Errorf("got %v", err)
	}
}

func TestReceiveLosesNothing(t *testing.T) {
	bundle, err := Data(tree{"train.py": "new", "out/last.pt": "stale", "out/seed.pt": "seed"}.Write(t, t.TempDir()), Secrets{})
	data, before := stream(t, bundle, err), tree{"train.py": "edited there", "out/last.pt": "trained"}
	dir := before.Write(t, t.TempDir())

	landing := Landing{Dir: dir, Keep: func(name string) bool { return strings.HasPrefix(name, "out/") }}
	for cut := range data {
		if got, err := Receive(bytes.NewReader(data[:cut]), landing); err == nil || got.Files > 0 {
			t.Fatalf("%d of %d bytes gave %+v, %v", cut, len(data), got, err)
		}
	}
	before.Check(t, dir)

	got, err := Receive(bytes.NewReader(data), landing)
	if err != nil {
		t.Fatal(err)
	}
	tree{"train.py": "new", "out/last.pt": "trained", "out/seed.pt": "seed", filepath.Base(got.Aside) + "/train.py": "edited there"}.Check(t, dir)
}
