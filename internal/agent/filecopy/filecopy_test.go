package filecopy

import (
	"bytes"
	"maps"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func stream(t *testing.T, files testfiles.Tree, path string) []byte {
	t.Helper()
	dir := t.TempDir()
	files.Write(t, dir)
	bundle, err := transfer.Results(dir+path, transfer.Selection{})
	var sent bytes.Buffer
	if err == nil {
		err = Send(&sent, bundle, func(_, _ int64) {})
	}
	if err != nil {
		t.Fatal(err)
	}
	return sent.Bytes()
}

func TestTheReceiversProgressCountsTheFilesBytes(t *testing.T) {
	const size = 1 << 20
	var done, total int64
	sent := stream(t, testfiles.Tree{"a": strings.Repeat("a", size)}, "/a")
	_, err := Receive(bytes.NewReader(sent), Target{Path: t.TempDir(), Name: "a"}, func(d, all int64) { done, total = d, all })
	if err != nil || done != size || total != size {
		t.Errorf("%d of %d: %v", done, total, err)
	}
}

func TestACopyThatIsCutShortChangesNothing(t *testing.T) {
	for _, path := range []string{"/a", "/."} {
		dir, old := t.TempDir(), testfiles.Tree{"a": "old"}
		old.Write(t, dir)
		sent := stream(t, testfiles.Tree{"a": "new"}, path)
		_, err := Receive(bytes.NewReader(sent[:len(sent)-4]), Target{Path: dir, Name: NameOf(path)}, func(_, _ int64) {})
		if got := testfiles.Read(t, dir); err == nil || !maps.Equal(got, old) {
			t.Errorf("%s: got %v, %v", path, got, err)
		}
	}
}

func TestOnlyTheFileThatWasAskedForLands(t *testing.T) {
	sent, dir := stream(t, testfiles.Tree{"a": "wanted", ".bashrc": "unwanted"}, ""), t.TempDir()
	sent[0] = 1 // it claims to be a single file
	_, err := Receive(bytes.NewReader(sent), Target{Path: dir, Name: "a"}, func(_, _ int64) {})
	if got := testfiles.Read(t, dir); err != nil || !maps.Equal(got, testfiles.Tree{"a": "wanted"}) {
		t.Errorf("got %v, %v", got, err)
	}
}
