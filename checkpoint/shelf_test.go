package checkpoint

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

type tree = testfiles.Tree

const testName = "实验 1"

// shelf is a store in memory, with a folder to save from.
type shelf struct {
	*testing.T
	dir string

	mu      sync.Mutex
	objects map[string]Object
	content map[string][]byte
	// listed is what List shows, if it lags.
	listed map[string]Object
	// before is called ahead of each request, and may fail it.
	before func(verb, key string) error
	// sent counts the bytes of pieces, and uplink is how many a second the store takes, if that is limited.
	sent, uplink int
	busyUntil    time.Time
}

// onShelf runs a test on a virtual clock, set to the real time, which the file system goes by.
func onShelf(t *testing.T, story func(*shelf)) {
	t.Helper()
	t.Parallel()
	now := time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now))
		story(&shelf{T: t, dir: t.TempDir(), objects: map[string]Object{}, content: map[string][]byte{}})
	})
}

func (s *shelf) enter(ctx context.Context, verb, key string) error {
	s.mu.Lock()
	before := s.before
	s.mu.Unlock()
	if before == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return before(verb, key)
}

// once has something happen ahead of the next request of that verb whose key holds part.
func (s *shelf) once(verb, part string, do func()) {
	var done atomic.Bool
	s.before = func(v, key string) error {
		if v == verb && strings.Contains(key, part) && !done.Swap(true) {
			do()
		}
		return nil
	}
}

func (s *shelf) Put(ctx context.Context, key string, data []byte) error {
	if err := s.enter(ctx, "put", key); err != nil {
		return err
	}
	s.mu.Lock()
	wait := time.Millisecond
	if s.uplink > 0 {
		wait = max(time.Until(s.busyUntil), 0) + time.Duration(len(data))*time.Second/time.Duration(s.uplink)
		s.busyUntil = time.Now().Add(wait)
	}
	s.mu.Unlock()
	time.Sleep(wait)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[key], s.content[key] = (Object{Name: path.Base(key), Size: int64(len(data)), Modified: time.Now()}), slices.Clone(data)
	if strings.Contains(key, "/pieces/") {
		s.sent += len(data)
	}
	return nil
}

func (s *shelf) Get(ctx context.Context, key string, buffer []byte) ([]byte, error) {
	_, err := s.Stat(ctx, key)
	s.mu.Lock()
	defer s.mu.Unlock()
	return append(buffer[:0], s.content[key]...), err
}

func (s *shelf) Stat(ctx context.Context, key string) (Object, error) {
	err := s.enter(ctx, "get", key)
	s.mu.Lock()
	defer s.mu.Unlock()
	object, there := s.objects[key]
	if err == nil && !there {
		err = ErrNotFound
	}
	return object, err
}

func (s *shelf) List(ctx context.Context, dir string) (objects []Object, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := s.objects
	if s.listed != nil {
		shown = s.listed
	}
	for key, object := range shown {
		if path.Dir(key) == dir {
			objects = append(objects, object)
		}
	}
	return objects, ctx.Err()
}

func (s *shelf) Delete(ctx context.Context, key string) error {
	if err := s.enter(ctx, "delete", key); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, key)
	delete(s.content, key)
	return nil
}

func (*shelf) Close() error { return nil }

func (s *shelf) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *shelf) keys(part string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.objects)), func(key string) bool { return !strings.Contains(key, part) })
}

// write gives each file a time of its own by the virtual clock, in the order of their names.
func (s *shelf) write(files tree) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		tree{name: files[name]}.Write(s, s.dir)
		time.Sleep(time.Millisecond)
		if !strings.HasPrefix(files[name], "-> ") {
			s.must(os.Chtimes(filepath.Join(s.dir, name), time.Time{}, time.Now()))
		}
	}
}

func (s *shelf) remove(names ...string) {
	for _, name := range names {
		s.must(os.RemoveAll(filepath.Join(s.dir, name)))
	}
}

func (s *shelf) writer(runID string, attempt int, options WriterOptions) *Writer {
	s.Helper()
	options.Origin = Origin{Name: testName, RunID: runID, Attempt: attempt}
	w, err := NewWriter(s.Context(), s, options)
	s.must(err)
	return w
}

func (s *shelf) save(w *Writer, moment Moment) Saved {
	s.Helper()
	saved, err := w.Save(s.Context(), Source{Dir: s.dir}, moment, time.Now(), nil)
	s.must(errors.Join(err, saved.PruneErr))
	return saved
}

// byHand is a process of its own, as `snipe checkpoint save` is.
func (s *shelf) byHand(keep int) Saved {
	s.Helper()
	base, _ := Latest(s.Context(), s, testName, "")
	return s.save(s.writer("hand", 0, WriterOptions{Base: base, Keep: keep}), ByHand)
}

func (s *shelf) restore(dir string) (Restored, error) {
	m, err := Latest(s.Context(), s, testName, "")
	if err != nil {
		return Restored{}, err
	}
	return Restore(s.Context(), s, m, dir, RestoreOptions{FallBack: true})
}

func (s *shelf) wantLatest(want tree) Restored {
	s.Helper()
	dir := s.TempDir()
	restored, err := s.restore(dir)
	s.must(err)
	want.Check(s, dir)
	return restored
}

// wantWhole checks which generations there are, and that each would restore.
func (s *shelf) wantWhole(generations ...int) {
	s.Helper()
	all, err := Verify(s.Context(), s, testName, 0, nil)
	s.must(err)
	var got []int
	for _, listed := range slices.Backward(all) {
		got = append(got, listed.Generation)
		if listed.Damage != nil {
			s.Error(listed.Damage)
		}
	}
	if !slices.Equal(got, generations) {
		s.Errorf("generations %v, want %v", got, generations)
	}
}

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// torchFile is an archive as torch.save lays it out. label stands for what the pickle holds besides the tensors.
func torchFile(folder, label string, tensors ...string) string {
	var out bytes.Buffer
	archive, pickle := zip.NewWriter(&out), "\x80\x02C"+string([]byte{byte(len(label))})+label
	for i := range tensors {
		pickle += "(X\x01\x00\x00\x00" + strconv.Itoa(i) + "tQ"
	}
	for i, content := range append([]string{pickle + "."}, tensors...) {
		name := folder + "/data/" + strconv.Itoa(i-1)
		if i == 0 {
			name = folder + "/data.pkl"
		}
		member, _ := archive.CreateHeader(&zip.FileHeader{Name: name})
		_, _ = io.WriteString(member, content)
	}
	_ = archive.Close()
	return out.String()
}

func torch(version string) string { return torchFile("archive", "", version) }

func safetensors(data string) string {
	header := fmt.Sprintf(`{"w":{"dtype":"U8","shape":[%d],"data_offsets":[0,%[1]d]}}`, len(data))
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + data
}

func cutOff(content string) string { return content[:len(content)-3] }

// in puts files under a folder.
func in(dir string, files tree) tree {
	moved := tree{}
	for name, content := range files {
		moved[path.Join(dir, name)] = content
	}
	return moved
}

func union(trees ...tree) tree {
	all := tree{}
	for _, files := range trees {
		maps.Copy(all, files)
	}
	return all
}

func without(files tree, name string) tree {
	files = maps.Clone(files)
	delete(files, name)
	return files
}
