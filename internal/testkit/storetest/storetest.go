// Package storetest is the conformance suite that every [checkpoint.Store] has to pass.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// Subject is a kind of store.
type Subject struct {
	// Empty returns a store that holds nothing, and that no other call's shares keys with.
	Empty func(*testing.T) checkpoint.Store
	// Virtual runs each case in a synctest bubble, for a store that lives in memory.
	Virtual bool
	// Lag is how long a listing may take to show a change.
	Lag time.Duration
	// Gaps is set if a key may be missing for a moment while it is replaced.
	Gaps bool
}

// Open opens a store until the test ends.
func Open(t testing.TB, config checkpoint.StoreConfig) checkpoint.Store {
	t.Helper()
	store, err := checkpoint.OpenStore(config)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// Noise returns bytes that do not compress, the same for the same seed.
func Noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // it cannot fail
	return data
}

// Run runs every case, in parallel.
func Run(t *testing.T, subject Subject) {
	for name, run := range map[string]func(trial){
		"objects":      trial.objects,
		"missing":      trial.missing,
		"listing":      trial.listing,
		"long listing": trial.longListing,
		"concurrent":   trial.concurrent,
		"cancellation": trial.cancellation,
		"probe":        trial.probe,
		"checkpoints":  trial.checkpoints,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			body := func(t *testing.T) { run(trial{t, subject, subject.Empty(t), t.Context()}) }
			if subject.Virtual {
				synctest.Test(t, body)
			} else {
				body(t)
			}
		})
	}
}

type trial struct {
	*testing.T
	Subject
	store checkpoint.Store
	ctx   context.Context
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t trial) holds(key string, want []byte) {
	t.Helper()
	if got, err := t.store.Get(t.ctx, key, nil); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s has %d bytes, not the %d that were put: %v", key, len(got), len(want), err)
	}
}

func (t trial) lacks(key string) {
	t.Helper()
	_, getErr := t.store.Get(t.ctx, key, nil)
	_, statErr := t.store.Stat(t.ctx, key)
	if !errors.Is(getErr, checkpoint.ErrNotFound) || !errors.Is(statErr, checkpoint.ErrNotFound) {
		t.Errorf("%s should be missing: get says %v, and stat %v", key, getErr, statErr)
	}
}

// lists takes a folder as "name/" and an object as "name:size".
func (t trial) lists(dir string, want ...string) {
	t.Helper()
	time.Sleep(t.Lag)
	objects, err := t.store.List(t.ctx, dir)
	must(t, err)
	var got []string
	for _, object := range objects {
		if object.Folder {
			got = append(got, object.Name+"/")
		} else {
			got = append(got, fmt.Sprint(object.Name, ":", object.Size))
			t.recent(object)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("the listing of %q (-want +got):\n%.1000s", dir, diff)
	}
}

// recent matters because pruning goes by these times.
func (t trial) recent(object checkpoint.Object) {
	t.Helper()
	if time.Since(object.Modified).Abs() > 10*time.Minute {
		t.Fatalf("%s was modified at %v", object.Name, object.Modified)
	}
}

func (t trial) objects() {
	const key = "a/Key_1.x-y"
	for _, size := range []int{5, 0, 4 << 20, 3} { // each in place of the one before
		want := Noise(1, size)
		lent := slices.Clone(want)
		must(t, t.store.Put(t.ctx, key, lent))
		clear(lent)
		t.holds(key, want)
		object, err := t.store.Stat(t.ctx, key)
		if err != nil || object.Name != "Key_1.x-y" || object.Size != int64(size) || object.Folder {
			t.Errorf("stat of %d bytes: %+v, %v", size, object, err)
		}
		t.recent(object)
	}
	for _, buffer := range [][]byte{make([]byte, 2), make([]byte, 3), make([]byte, 0, 9), make([]byte, 9)} {
		got, err := t.store.Get(t.ctx, key, buffer)
		if err != nil || !bytes.Equal(got, Noise(1, 3)) || (&got[0] == &buffer[:1][0]) != (cap(buffer) >= 3) {
			t.Errorf("get into room for %d bytes: %v, %v", cap(buffer), got, err)
		}
	}
	t.lists("a", "Key_1.x-y:3")
}

func (t trial) missing() {
	t.lacks("no/such/folder")
	t.lists("")
	t.lists("no/such")
	must(t, t.store.Delete(t.ctx, "no/such/folder"))

	must(t, errors.Join(t.store.Put(t.ctx, "d/key", []byte("1")), t.store.Put(t.ctx, "d/key2", []byte("22"))))
	t.lacks("d/ke")
	for range 2 {
		must(t, t.store.Delete(t.ctx, "d/key"))
		t.lacks("d/key")
	}
	t.holds("d/key2", []byte("22"))
	t.lists("d", "key2:2")
}

func (t trial) listing() {
	for i, key := range []string{"d/empty", "d/one", "d/sub/two", "d/sub/deep/three", "dd/four", "d.x", "_6e/five"} {
		must(t, t.store.Put(t.ctx, key, make([]byte, i)))
	}
	t.lists("", "_6e/", "d.x:5", "d/", "dd/")
	t.lists("d", "empty:0", "one:1", "sub/")
	t.lists("d/sub", "deep/", "two:2")
	t.lists("d/su")
}

// longListing takes more than one page of S3's, the first of which ends with a folder.
func (t trial) longListing() {
	var group errgroup.Group
	group.SetLimit(16)
	var want []string
	for i := range 1005 {
		key, listed := fmt.Sprintf("%04d", i), fmt.Sprintf("%04d:1", i)
		if i == 999 {
			key, listed = key+"/inner", key+"/"
		}
		want = append(want, listed)
		group.Go(func() error { return t.store.Put(t.ctx, "many/"+key, []byte("x")) })
	}
	must(t, group.Wait())
	t.lists("many", want...)
}

func (t trial) concurrent() {
	const writers, size = 3, 100 << 10
	var group errgroup.Group
	for i := range byte(12) { // each finds the folder missing
		group.Go(func() error { return t.store.Put(t.ctx, fmt.Sprint("new/folder/", i), Noise(i, 1000)) })
	}
	must(t, group.Wait())
	for i := range byte(12) {
		t.holds(fmt.Sprint("new/folder/", i), Noise(i, 1000))
	}

	read := func(mayLack bool) error {
		got, err := t.store.Get(t.ctx, "one/key", nil)
		if mayLack && errors.Is(err, checkpoint.ErrNotFound) {
			return nil
		} else if err == nil && (len(got) != size || bytes.Count(got, got[:1]) != size) {
			return fmt.Errorf("a reader got %d bytes that nobody put", len(got))
		}
		return err
	}
	must(t, t.store.Put(t.ctx, "one/key", make([]byte, size)))
	for range 5 {
		for i := range byte(writers) {
			group.Go(func() error { return t.store.Put(t.ctx, "one/key", bytes.Repeat([]byte{i}, size)) })
			group.Go(func() error { return read(t.Gaps) })
		}
		must(t, group.Wait())
		must(t, read(false))
	}
	t.lists("one", fmt.Sprint("key:", size))
}

func (t trial) cancellation() {
	must(t, t.store.Put(t.ctx, "d/key", []byte("old")))
	ctx, cancel := context.WithCancel(t.ctx)
	cancel()
	_, getErr := t.store.Get(ctx, "d/key", nil)
	_, statErr := t.store.Stat(ctx, "d/none")
	_, listErr := t.store.List(ctx, "d")
	for name, err := range map[string]error{
		"get": getErr, "stat": statErr, "list": listErr, "put": t.store.Put(ctx, "d/key", []byte("new")), "delete": t.store.Delete(ctx, "d/key"),
	} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled %s: %v", name, err)
		}
	}
	t.holds("d/key", []byte("old"))

	// One that is cancelled on its way may land or not, but not in part, and the store goes on working.
	large := Noise(2, 2<<20)
	ctx, cancel = context.WithTimeout(t.ctx, 2*time.Millisecond)
	defer cancel()
	if err := t.store.Put(ctx, "d/key", large); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an interrupted put: %v", err)
	}
	if got, err := t.store.Get(t.ctx, "d/key", nil); err != nil || string(got) != "old" && !bytes.Equal(got, large) {
		t.Errorf("an interrupted put left %d bytes: %v", len(got), err)
	}
}

func (t trial) probe() {
	must(t, checkpoint.Probe(t.ctx, t.store))
	t.lists("_probe")
	if names, err := checkpoint.Names(t.ctx, t.store); err != nil || len(names) > 0 {
		t.Errorf("a probe leaves the names %q: %v", names, err)
	}
}

const seriesName = "实验 1"

// save starts as a new process would, from what the store says.
func (t trial) save(dir string, generation int) checkpoint.Saved {
	t.Helper()
	base, err := checkpoint.Latest(t.ctx, t.store, seriesName, "")
	if errors.Is(err, checkpoint.ErrNotFound) != (generation == 1) || generation > 1 && err != nil {
		t.Fatalf("before generation %d: %v", generation, err)
	}
	writer, err := checkpoint.NewWriter(t.ctx, t.store, checkpoint.WriterOptions{Origin: checkpoint.Origin{Name: seriesName, RunID: "run"}, Base: base})
	must(t, err)
	saved, err := writer.Save(t.ctx, checkpoint.Source{Dir: dir}, checkpoint.AfterFailure, time.Now(), nil)
	must(t, errors.Join(err, saved.PruneErr))
	if saved.Manifest == nil || saved.Manifest.Generation != generation || len(saved.LeftOut) > 0 {
		t.Fatalf("generation %d: %+v", generation, saved)
	}
	return saved
}

// checkpoints does not wait for listings, which nothing may depend on.
func (t trial) checkpoints() {
	const size = 1 << 20
	tree := testfiles.Tree{"frozen.dat": string(Noise(3, size)), "head.dat": string(Noise(4, size)), "配置/a.yaml": strings.Repeat("lr: 0.1\n", 999), "empty": ""}
	dir := tree.Write(t, t.TempDir())
	t.save(dir, 1)
	tree["head.dat"] = string(Noise(5, size))
	if sent := t.save(testfiles.Tree{"head.dat": tree["head.dat"]}.Write(t, dir), 2).Sent; sent != size {
		t.Errorf("%d bytes were sent for a change of %d", sent, size)
	}

	pruned, err := checkpoint.Prune(t.ctx, t.store, seriesName, checkpoint.PruneOptions{Keep: 1})
	if err != nil || !slices.Equal(pruned.Generations, []int{1}) || pruned.Pieces != 1 {
		t.Errorf("pruned %+v, %v", pruned, err)
	}
	verified, err := checkpoint.Verify(t.ctx, t.store, seriesName, 0, nil)
	if err != nil || len(verified) != 1 || verified[0].Generation != 2 || verified[0].Damage != nil {
		t.Errorf("verified %+v, %v", verified, err)
	}
	latest, err := checkpoint.Latest(t.ctx, t.store, seriesName, "")
	must(t, err)
	back := t.TempDir()
	_, err = checkpoint.Restore(t.ctx, t.store, latest, back, checkpoint.RestoreOptions{})
	must(t, err)
	tree.Check(t, back)

	time.Sleep(t.Lag)
	if names, err := checkpoint.Names(t.ctx, t.store); err != nil || !slices.Equal(names, []string{seriesName}) {
		t.Errorf("the names are %q: %v", names, err)
	}
}
