//go:build unix

package agent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/replica"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestTidyRemovesOnlyFoldersThatHoldNothingUnique(t *testing.T) {
	home, project := t.TempDir(), testfiles.Tree{"a.py": "code", "link": "-> a.py"}.Write(t, t.TempDir())
	client := Client{Link: Local{host.System{Home: home, Now: clock.System}}, Folder: "test"}
	bundle, err := transfer.Workdir(project, transfer.Secrets{})
	if err != nil {
		t.Fatal(err)
	}
	var folders []protocol.JobFolder
	want := map[string][]string{}
	for name, c := range map[string]struct {
		added  testfiles.Tree
		safe   []string
		unique []string
	}{
		"as sent":   {added: testfiles.Tree{"__pycache__/a.pyc": "x"}},
		"fetched":   {added: testfiles.Tree{"out/r": "x", "last.pt": "x"}, safe: []string{"out", "*.pt"}},
		"edited":    {added: testfiles.Tree{"a.py": "edited"}, unique: []string{"a.py"}},
		"unfetched": {added: testfiles.Tree{"out/r": "x", "outer": "x"}, safe: []string{"out", ""}, unique: []string{"outer"}},
		"set aside": {added: testfiles.Tree{".snipe-replaced-1/a.py": "x"}, safe: []string{"."}, unique: []string{".snipe-replaced-1/a.py"}},
	} {
		dir := filepath.Join(home, name)
		if err := client.Update(t.Context(), &replica.Update{Bundle: bundle, Listing: replica.NewListing(bundle.Entries()), Source: project}, Upload{Base: dir}); err != nil {
			t.Fatal(err)
		}
		folders, want[dir] = append(folders, protocol.JobFolder{Dir: c.added.Write(t, dir), Safe: c.safe}), c.unique
	}
	folders = append(folders, protocol.JobFolder{Dir: home, Safe: []string{"."}})

	reader := Client{Link: ReadOnly(client.Link)}
	if _, err := reader.Tidy(t.Context(), folders, true); err == nil {
		t.Error("a read-only link has removed folders")
	}
	for i, by := range []Client{reader, client} {
		remove := i == 1
		reports, err := by.Tidy(t.Context(), folders, remove)
		if err != nil || len(reports) != len(folders) {
			t.Fatal(reports, err)
		}
		for _, r := range reports {
			_, err := os.Stat(r.Dir)
			goes := remove && r.Dir != home && want[r.Dir] == nil
			if r.Removed != goes || (err != nil) != goes || r.Bytes < 4 || r.Dir != home && !cmp.Equal(r.Examples, want[r.Dir]) {
				t.Errorf("remove is %v: %+v, %v", remove, r, err)
			}
		}
	}
}
