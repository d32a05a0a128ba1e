package simulated

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/base/clock"
)

func (m *Machines) train(ctx context.Context, job jobshell.Job) (int, error) {
	m.mu.Lock()
	m.lastStart = time.Now()
	m.mu.Unlock()
	status, err := Train(ctx, job)
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() == nil && m.ended.IsZero() {
		m.ended = time.Now()
	}
	return status, err
}

// Train is the job `train EPOCHS [STATUS]`. An epoch takes a minute, and is saved and resumed from.
func Train(ctx context.Context, job jobshell.Job) (int, error) {
	env := map[string]string{}
	for _, entry := range job.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	var epoch, epochs, status int
	_, _ = fmt.Sscan(strings.Join(job.Command[1:], " "), &epochs, &status)
	if from := env["SNIPE_RESUME_FROM"]; from != "" {
		saved, err := os.ReadFile(filepath.Join(from, "epoch"))
		if err != nil {
			return 0, err
		}
		epoch = len(saved)
	}

	// The setup `STATUS,WORD,…` says those words and fails.
	if words := strings.Split(job.Setup, ","); len(words) > 1 {
		fmt.Fprintln(job.Log, strings.Join(words[1:], " "))
		return strconv.Atoi(words[0])
	}
	job.Started()
	for epoch < epochs {
		if clock.Sleep(ctx, time.Minute) != nil {
			return 143, nil //nolint:nilerr // ended by SIGTERM
		}
		epoch++
		fmt.Fprintf(job.Log, "%d ", epoch)
		if dir := env["SNIPE_CHECKPOINT_DIR"]; dir != "" {
			// Its size is the epoch: the file system's clock is real, and all but stands still here.
			if err := os.WriteFile(filepath.Join(dir, "epoch"), make([]byte, epoch), 0o600); err != nil {
				return 0, err
			}
		}
	}
	if status != 0 {
		fmt.Fprintln(job.Log, "CUDA out of memory")
	}
	results := filepath.Join(job.Dir, "results")
	return status, errors.Join(os.MkdirAll(results, 0o700), os.WriteFile(filepath.Join(results, "summary"), []byte("done"), 0o600))
}
