package slurm

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/provider"
)

// A real Slurm is driven in package e2e. These are the replies that it cannot be made to give.

// answering returns a driver whose sinfo shows one partition and whose other commands get that reply.
func answering(reply provider.Output, err error, script *string) provider.Scheduler {
	return Driver().OpenScheduler(func(_ context.Context, line, stdin string) (provider.Output, error) {
		if strings.Contains(line, "sinfo ") {
			return provider.Output{Stdout: "gpu*|1-04:00:00|gpu:a100:4(S:0-1),gpu:v100:2\n"}, nil
		}
		*script = stdin
		return reply, err
	})
}

func TestWhatASubmissionProves(t *testing.T) {
	for want, replies := range map[error][]provider.Output{
		nil: {{Stdout: "41\n"}, {Stdout: "Welcome 2027\n41;cluster\n"}, {Stdout: "Submitted batch job 41\n"}},
		provider.ErrOutcomeUnknown: {
			{Stdout: "ok"}, {Stdout: "0\n"}, {Status: 1},
			{Status: 1, Stderr: "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"},
		},
		provider.ErrRefused:    {{Status: 1, Stderr: "sbatch: error: Batch job submission failed: Invalid partition name specified"}},
		provider.ErrNoCapacity: {{Status: 1, Stderr: "sbatch: error: QOSMaxSubmitJobPerUserLimit"}},
	} {
		for _, reply := range replies {
			if id, err := answering(reply, nil, new("")).Submit(t.Context(), provider.Batch{}); !errors.Is(err, want) || want == nil && id != "41" {
				t.Errorf("%+v: got %q, %v", reply, id, err)
			}
		}
	}
	if _, err := answering(provider.Output{}, io.EOF, new("")).Submit(t.Context(), provider.Batch{}); provider.Undone(err) {
		t.Errorf("a broken connection: %v", err)
	}
}

func TestTheScript(t *testing.T) {
	var script string
	batch := provider.Batch{
		Queue: "gpu", Host: "n1", CPUs: 8, GPUs: 2, Time: 28 * time.Hour, Directives: []string{"--mem=64G"}, Command: []string{"/a b/snipe", "it's"},
		Model: func(known []string) (string, bool) { return known[1], true },
	}
	s := answering(provider.Output{Stdout: "41"}, nil, &script)
	if _, err := s.Submit(t.Context(), batch); err != nil || script != `#!/bin/sh
#SBATCH --mem=64G
#SBATCH --partition=gpu
#SBATCH --nodelist=n1
#SBATCH --cpus-per-task=8
#SBATCH --time=1680
#SBATCH --gres=gpu:v100:2
exec '/a b/snipe' 'it'\''s'
` {
		t.Errorf("%v\n%s", err, script)
	}
	for _, bad := range []provider.Batch{{Time: 28*time.Hour + time.Minute}, {Queue: "x\nrm -rf ~"}, {Directives: []string{"--array=1-9"}}} {
		if err := s.Check(t.Context(), bad); !errors.Is(err, provider.ErrRefused) {
			t.Errorf("%+v: %v", bad, err)
		}
	}
}

func TestStates(t *testing.T) {
	for row, want := range map[string]provider.JobState{
		"41|PENDING|BeginTime": provider.JobPending, "41|COMPLETING|None": provider.JobRunning, "41|SOMETHING_NEW|None": provider.JobRunning,
		"41|NODE_FAIL|None": provider.JobEvicted, "41|OUT_OF_MEMORY|None": provider.JobFailed, "40|FAILED|BadConstraints\n41|RUNNING|None": provider.JobRunning,
	} {
		if job, err := answering(provider.Output{Stdout: row}, nil, new("")).Job(t.Context(), "", "n"); err != nil || job.State != want {
			t.Errorf("%s: %+v, %v", row, job, err)
		}
	}
	if _, err := answering(provider.Output{Status: 1}, nil, new("")).Job(t.Context(), "41", "n"); !errors.Is(err, provider.ErrUnavailable) {
		t.Errorf("a failed query: %v", err)
	}
}
