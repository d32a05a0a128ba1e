package runner

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// storing returns an attempt whose store is that folder.
func storing(t *testing.T, dir string) *attempt {
	t.Helper()
	a := &attempt{}
	a.spec.Dir, a.spec.Store = t.TempDir(), &checkpoint.StoreConfig{URL: "file://" + filepath.ToSlash(dir)}
	var err error
	if a.store, err = checkpoint.OpenStore(*a.spec.Store); err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAStoreOnASharedDiskThatIsNotMountedIsRefused(t *testing.T) {
	shared := filepath.Join(t.TempDir(), "fs")
	a := storing(t, shared+"/snipe")
	a.spec.SharedDir = shared
	if err := a.proveStore(t.Context()); err == nil || protocol.Exists(shared) {
		t.Errorf("unmounted: %v", err)
	}
	if err := errors.Join(os.Mkdir(shared, 0o755), a.proveStore(t.Context())); err != nil {
		t.Errorf("mounted: %v", err)
	}
}

func TestAStoreIsNotSavedIntoItself(t *testing.T) {
	for store, refused := range map[string]bool{"/job/out/store": true, "/job/out": true, "/job/outside": false, "": false} {
		if err := protocol.RefuseStoreInside(checkpoint.Source{Dir: "/job/out"}, store); (err != nil) != refused {
			t.Errorf("%q: %v", store, err)
		}
	}
}
