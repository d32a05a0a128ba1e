package runner

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestTheLikelyCauseOfAFailure(t *testing.T) {
	for tail, want := range map[string]*msg.Template{
		"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB":                   msg.CauseGPUMemory,
		"RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed.":                     msg.CauseMemory,
		"train.sh: line 3:    42 Killed\n":                                                         msg.CauseMemory,
		"OSError: [Errno 28] No space left on device":                                              msg.CauseDiskFull,
		"ModuleNotFoundError: No module named 'timm.layers'":                                       msg.CauseMissingModule,
		"No module named 'apex', falling back\nepoch 1\nRuntimeError: CUDA error: out of memory\n": msg.CauseGPUMemory,
	} {
		if got := likelyCause(1, tail); !want.Is(got) {
			t.Errorf("%q: %v", tail, got)
		}
	}
	if got := likelyCause(137, ""); !msg.CauseMemory.Is(got) {
		t.Errorf("status 137: %v", got)
	}
	if got := likelyCause(1, "KeyError: 'memory'"); got != nil {
		t.Error(got)
	}
}
