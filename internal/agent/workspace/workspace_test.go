//go:build unix

package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

type tree = testfiles.Tree

func TestATrialHasItsOwnCodeAndResultsAndSharesWhatIsLarge(t *testing.T) {
	files := tree{
		"train.py": "code", "src/big.bin": strings.Repeat("x", maxCopiedBytes+1), "cache/small": "s", "download/big.bin": strings.Repeat("x", maxCopiedBytes+1),
		"coco/a.jpg": "data", "env/pyvenv.cfg": "", "exp/out/old": "an earlier run's", "exp/config": "c", ".snipe-trials/x": "",
	}
	o := Original{
		Dir: files.Write(t, t.TempDir()), Sent: []string{"train.py", "src", "exp"}, Data: []string{"coco"}, Own: []string{"exp/out"},
		IsOwn: func(name string) bool { return name == "exp/out" },
	}
	dir := filepath.Join(t.TempDir(), "trial")
	if err := o.CopyTo(dir); err != nil {
		t.Fatal(err)
	}
	for name, linked := range map[string]bool{"train.py": false, "src": false, "cache": false, "exp/out": false, "download": true, "coco": true, "env": true} {
		if info, err := os.Lstat(filepath.Join(dir, name)); err != nil || (info.Mode()&os.ModeSymlink != 0) != linked {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	for _, name := range []string{"exp/out/old", ".snipe-trials"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			t.Errorf("the trial has %s", name)
		}
	}

	written := tree{"train.py": "edited", "cache/new": "n", "exp/out/model": "m"}
	written.Write(t, dir)
	files.Check(t, o.Dir)
	o.Clear(dir)
	for _, link := range []string{"download", "coco", "env"} {
		if err := os.Remove(filepath.Join(dir, link)); err != nil {
			t.Error(err)
		}
	}
	written.Check(t, dir)
}
