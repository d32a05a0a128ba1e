package runner

import (
	"regexp"

	"github.com/gpu-snipe/snipe/internal/msg"
)

var (
	outOfGPUMemory = regexp.MustCompile(`(?i)(cuda|hip)[^\n]{0,20}out of memory|OutOfMemoryError|CUBLAS_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED|ResourceExhaustedError`)
	diskFull       = regexp.MustCompile(`(?i)no space left on device|disk quota exceeded|PytorchStreamWriter failed writing`)
	missingModule  = regexp.MustCompile(`No module named '?([\w.]+)`)
	outOfMemory    = regexp.MustCompile(`(?im)\bMemoryError|cannot allocate memory|oom[-_]kill|killed by signal: killed|signal 9 \(SIGKILL\)|\bkilled\s*$`)
)

// likelyCause says why a job has failed with that status and those last lines, or returns nil. Of several signs the last one counts.
func likelyCause(status int, tail string) (cause *msg.Message) {
	const sigkill = 128 + 9
	if status == sigkill {
		return msg.CauseMemory.With()
	}
	latest := -1
	consider := func(sign *regexp.Regexp, word func(match []string) *msg.Message) {
		if all := sign.FindAllStringIndex(tail, -1); len(all) > 0 && all[len(all)-1][0] > latest {
			latest = all[len(all)-1][0]
			cause = word(sign.FindStringSubmatch(tail[latest:]))
		}
	}
	consider(outOfMemory, func([]string) *msg.Message { return msg.CauseMemory.With() })
	consider(outOfGPUMemory, func([]string) *msg.Message { return msg.CauseGPUMemory.With() })
	consider(diskFull, func([]string) *msg.Message { return msg.CauseDiskFull.With() })
	consider(missingModule, func(match []string) *msg.Message { return msg.CauseMissingModule.With("module", match[1]) })
	return cause
}
