package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/testfiles"
)

type tree = testfiles.Tree

// spy is a folder store that records puts and lets a test act before each.
type spy struct {
	Store
	dir    string
	mu     sync.Mutex
	puts   []string
	before func(key string) error
}

func newSpy(t *testing.T) *spy {
	dir := t.TempDir()
	return &spy{Store: dirStore(dir), dir: dir}
}

func (s *spy) Put(ctx context.Context, key string, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.puts = append(s.puts, key)
	if s.before != nil {
		if err := s.before(key); err != nil {
			return err
		}
	}
	return s.Store.Put(ctx, key, data)
}

func writer(t *testing.T, store Store, runID string, attempt int) *Writer {
	t.Helper()
	w, err := NewWriter(t.Context(), store, Origin{Name: "实验 1", RunID: runID, Attempt: attempt}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func save(t *testing.T, w *Writer, dir string, moment Moment) Saved {
	t.Helper()
	saved, err := w.Save(t.Context(), Source{Dir: dir}, moment, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return saved
}

func restoreLatest(t *testing.T, store Store, dir string) (string, error) {
	t.Helper()
	m, err := Latest(t.Context(), store, "实验 1", "")
	if err != nil {
		return "", err
	}
	return Restore(t.Context(), store, m, dir)
}

func wantLatest(t *testing.T, store Store, want tree) string {
	t.Helper()
	dir := t.TempDir()
	if _, err := restoreLatest(t, store, dir); err != nil {
		t.Fatal(err)
	}
	want.Check(t, dir)
	return dir
}

func TestRoundTripWritesTheManifestLast(t *testing.T) {
	files := tree{
		"权重/big.bin": strings.Repeat("0123456", pieceSize/3), "empty": "", "last.pt": "-> 权重/big.bin", "run.sh": "#!/bin/sh",
	}
	dir, store := files.Write(t, t.TempDir()), newSpy(t)
	modified := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	if err := errors.Join(os.Chtimes(dir+"/run.sh", modified, modified), os.Mkdir(dir+"/hollow", 0o750)); err != nil {
		t.Fatal(err)
	}
	save(t, writer(t, store, "r", 1), dir, AfterSuccess)
	if first := slices.IndexFunc(store.puts, func(key string) bool { return strings.HasSuffix(key, ".json") }); first != 4 || len(store.puts) != 5 {
		t.Errorf("puts: %v", store.puts)
	}

	restored := wantLatest(t, store, files)
	if info, err := os.Stat(restored + "/run.sh"); err != nil || info.Mode() != 0o755 || !info.ModTime().Equal(modified) {
		t.Errorf("run.sh: %v, %v", info, err)
	}
	if _, err := os.Stat(restored + "/hollow"); err != nil {
		t.Error(err)
	}
}

func TestOrderIsByRunAttemptAndSequence(t *testing.T) {
	store := newSpy(t)
	if _, err := restoreLatest(t, store, t.TempDir()); !errors.Is(err, ErrNotFound) {
		t.Fatalf("an empty store: %v", err)
	}
	step := func(w *Writer, content string) { save(t, w, tree{"w": content}.Write(t, t.TempDir()), AfterFailure) }

	zombie := writer(t, store, "z", 1)
	step(zombie, "1")
	step(writer(t, store, "z", 2), "2")
	step(zombie, "late, from the first attempt")
	wantLatest(t, store, tree{"w": "2"})

	step(writer(t, store, "a", 1), "next run")
	wantLatest(t, store, tree{"w": "next run"})
	if m, err := Latest(t.Context(), store, "实验 1", "z"); err != nil || m.Attempt != 2 {
		t.Errorf("the earlier run's last: %+v, %v", m, err)
	}
}

func TestNothingNewWritesNothing(t *testing.T) {
	store, files := newSpy(t), tree{"w": "1"}
	w, dir := writer(t, store, "r", 1), files.Write(t, t.TempDir())
	save(t, w, dir, AfterFailure)
	for _, source := range []string{dir, t.TempDir(), filepath.Join(dir, "missing")} {
		if saved := save(t, w, source, DuringJob); saved.Manifest != nil {
			t.Errorf("%s made a checkpoint", source)
		}
	}
	if m := save(t, w, dir, AfterSuccess).Manifest; m == nil || !m.Finished || len(store.puts) != 3 {
		t.Errorf("success must add one manifest and no piece: %+v, %v", m, store.puts)
	}
}

func TestAFailedUploadLeavesTheLastCheckpoint(t *testing.T) {
	store, first, second := newSpy(t), tree{"a": "1", "b": "1"}, tree{"a": "22", "b": "33"}
	w, dir := writer(t, store, "r", 1), first.Write(t, t.TempDir())
	save(t, w, dir, AfterFailure)

	store.before = func(key string) error {
		if strings.HasSuffix(key, pieceOf([]byte("33")).SHA256) {
			return errors.New("disk full")
		}
		return nil
	}
	if _, err := w.Save(t.Context(), Source{Dir: second.Write(t, dir)}, AfterFailure, time.Now()); err == nil {
		t.Fatal("the save succeeded")
	}
	wantLatest(t, store, first)

	store.before = nil
	save(t, w, dir, AfterFailure)
	wantLatest(t, store, second)
}

func TestAFileThatChangesWhileReadKeepsItsLastVersion(t *testing.T) {
	store := newSpy(t)
	w, dir := writer(t, store, "r", 1), tree{"w": "good"}.Write(t, t.TempDir())
	save(t, w, dir, AfterFailure)

	// More pieces than travel at once, so that reading waits for the puts, each of which rewrites them all.
	file, err := os.OpenFile(tree{"x": "new"}.Write(t, dir)+"/w", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	version := 0
	store.before = func(string) error {
		version++
		for i := range int64(transfers + 2) {
			if _, err := file.WriteAt([]byte{byte(version), byte(i)}, i*pieceSize); err != nil {
				return err
			}
		}
		return os.Chtimes(file.Name(), time.Time{}, time.Unix(int64(version), 0))
	}
	if err := store.before(""); err != nil {
		t.Fatal(err)
	}
	if busy := save(t, w, dir, AfterFailure).Busy; !slices.Equal(busy, []string{"w"}) {
		t.Errorf("busy: %v", busy)
	}
	wantLatest(t, store, tree{"w": "good", "x": "new"})
}

func TestARotationDuringASaveGivesTheNewSetWhole(t *testing.T) {
	old, next := tree{}, tree{}
	for i := range 4 * transfers {
		old[fmt.Sprint("step-200/", i)], next[fmt.Sprint("step-300/", i)] = fmt.Sprint("old ", i), fmt.Sprint("new ", i)
	}
	store, dir := newSpy(t), old.Write(t, t.TempDir())
	store.before = func(string) error {
		store.before = nil
		return os.RemoveAll(next.Write(t, dir) + "/step-200")
	}
	save(t, writer(t, store, "r", 1), dir, AfterFailure)
	wantLatest(t, store, next)
}

func TestPatterns(t *testing.T) {
	dir := tree{"a.pt": "1", "log": "2", "ckpt-1/x": "3", "deep/b.pt": "4", ".snipe-replaced-1/a.pt": "5"}.Write(t, t.TempDir())
	for pattern, want := range map[string]tree{
		"*.pt": {"a.pt": "1"}, "**/*.pt": {"a.pt": "1", "deep/b.pt": "4"}, "ckpt-*": {"ckpt-1/x": "3"}, "*/x": {"ckpt-1/x": "3"},
	} {
		store := newSpy(t)
		if _, err := writer(t, store, "r", 1).Save(t.Context(), Source{dir, pattern}, AfterSuccess, time.Now()); err != nil {
			t.Fatal(err)
		}
		wantLatest(t, store, want)
	}
}

func TestRestoreKeepsWhatItDisplaces(t *testing.T) {
	store := newSpy(t)
	save(t, writer(t, store, "r", 1), tree{"d/w": "saved", "same": "s"}.Write(t, t.TempDir()), AfterSuccess)
	dir := tree{"d/w": "mine", "same": "s", "other": "o"}.Write(t, t.TempDir())
	aside, err := restoreLatest(t, store, dir)
	if err != nil {
		t.Fatal(err)
	}
	tree{"d/w": "saved", "same": "s", "other": "o", filepath.Base(aside) + "/d/w": "mine"}.Check(t, dir)
}

func TestAFailedRestoreChangesNothing(t *testing.T) {
	edit := func(from, to string) func(manifest, piece string) error {
		return func(manifest, _ string) error {
			data, err := os.ReadFile(manifest)
			return errors.Join(err, os.WriteFile(manifest, []byte(strings.Replace(string(data), from, to, 1)), 0o600))
		}
	}
	for name, damage := range map[string]func(manifest, piece string) error{
		"flipped piece":  func(_, piece string) error { return os.WriteFile(piece, []byte("nEw z"), 0o600) },
		"missing piece":  func(_, piece string) error { return os.Remove(piece) },
		"torn manifest":  func(manifest, _ string) error { return os.Truncate(manifest, 40) },
		"newer format":   edit(`"format":1`, `"format":2`),
		"escaping path":  edit(`"path":"z"`, `"path":"../z"`),
		"through a link": edit(`"path":"z"`, `"path":"link/z"`),
	} {
		t.Run(name, func(t *testing.T) {
			store, parent := newSpy(t), tree{"out/a": "old"}
			m := save(t, writer(t, store, "r", 1), tree{"a": "new", "link": "-> ..", "z": "new z"}.Write(t, t.TempDir()), AfterSuccess).Manifest
			if err := damage(store.dir+"/"+m.key(), store.dir+"/"+pieceOf([]byte("new z")).key(m.Name)); err != nil {
				t.Fatal(err)
			}
			dir := parent.Write(t, t.TempDir())
			if _, err := restoreLatest(t, store, dir+"/out"); err == nil || errors.Is(err, ErrNotFound) {
				t.Errorf("got %v", err)
			}
			parent.Check(t, dir)
		})
	}
}

// The bytes below are format 1 as docs/checkpoints.md gives it. Every later version must restore them.
func TestFormat1(t *testing.T) {
	const hash = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824"
	store := dirStore(tree{
		"exp/pieces/2c/" + hash: "hello",
		"exp/manifests/000001-000001-000000003-k3x9q2.json": `{"format":1,"name":"exp","run_id":"k3x9q2","attempt":1,"run":1,
			"sequence":3,"finished":true,"created":"2027-01-05T14:10:00Z","entries":[{"path":"d","type":"dir","mode":493},
			{"path":"d/w","type":"file","mode":420,"modified":"2027-01-05T14:09:00Z","size":5,"pieces":[{"sha256":"` + hash + `","size":5}]},
			{"path":"last","type":"symlink","target":"d/w"}]}`,
	}.Write(t, t.TempDir()))
	m, err := Latest(t.Context(), store, "exp", "")
	if err != nil || !m.Finished {
		t.Fatal(m, err)
	}
	dir := t.TempDir()
	if _, err := Restore(t.Context(), store, m, dir); err != nil {
		t.Fatal(err)
	}
	tree{"d/w": "hello", "last": "-> d/w"}.Check(t, dir)
}
