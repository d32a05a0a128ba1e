package checkpoint_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
)

func Example() {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	out, back := filepath.Join(dir, "out"), filepath.Join(dir, "back")
	check(os.Mkdir(out, 0o755))
	check(os.WriteFile(filepath.Join(out, "state.txt"), []byte("epoch 7"), 0o644))

	store, err := checkpoint.OpenStore(checkpoint.StoreConfig{URL: "file:///" + strings.TrimPrefix(filepath.ToSlash(dir), "/") + "/store"})
	check(err)
	defer store.Close()
	writer, err := checkpoint.NewWriter(ctx, store, checkpoint.WriterOptions{Origin: checkpoint.Origin{Name: "exp1", RunID: "first", Attempt: 1}, Keep: 3})
	check(err)
	_, err = writer.Save(ctx, checkpoint.Source{Dir: out}, checkpoint.AfterSuccess, time.Now(), nil)
	check(err)

	latest, err := checkpoint.Latest(ctx, store, "exp1", "")
	check(err)
	_, err = checkpoint.Restore(ctx, store, latest, back, checkpoint.RestoreOptions{})
	check(err)
	state, err := os.ReadFile(filepath.Join(back, "state.txt"))
	check(err)
	fmt.Printf("generation %d: %s\n", latest.Generation, state)
	// Output: generation 1: epoch 7
}
