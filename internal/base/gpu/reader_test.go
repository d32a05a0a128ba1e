//go:build linux && cgo

package gpu

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

func TestTheNVMLChildEndsOnceItIsUnused(t *testing.T) {
	t.Setenv(ReaderEnv, "")
	synctest.Test(t, func(t *testing.T) {
		// The child gives its process id as the card's index.
		reader := &Reader{NVMLCommand: []string{"sh", "-c", `while read -r _; do echo "{\"cards\":[{\"index\":$$}]}"; done`}}
		defer reader.Close()
		child := func() int {
			reading, err := reader.Read(t.Context(), false)
			if err != nil || reading.Source != "nvml" {
				t.Fatal(reading, err)
			}
			return reading.Cards[0].Index
		}
		first := child()
		for range 3 {
			time.Sleep(maxUnused - time.Second)
			if child() != first {
				t.Error("a child in use was replaced")
			}
		}
		time.Sleep(maxUnused)
		synctest.Wait()
		if _, alive := proc.Find(first); alive || child() == first {
			t.Error("the unused child lives on")
		}
	})
}
