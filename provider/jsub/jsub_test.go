package jsub

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/provider"
)

func answering(reply provider.Output, lines *[]string) provider.Scheduler {
	return Driver().OpenScheduler(func(_ context.Context, line, _ string) (provider.Output, error) {
		*lines = append(*lines, line)
		return reply, nil
	})
}

func TestNoUnparsedIDIsEverKilled(t *testing.T) {
	var lines []string
	for _, id := range []string{"", "0", "00", "-u all 0", "41 0", "41\n"} {
		if err := answering(provider.Output{}, &lines).Cancel(t.Context(), id); err == nil || len(lines) > 0 {
			t.Fatalf("%q: %v, ran %q", id, err, lines)
		}
	}
	for _, reply := range []string{"Repeated argument <-J 7> in script, ignored", "Job <0> is submitted", "Bad queue"} {
		if id, err := answering(provider.Output{Stdout: reply, Status: 255}, &lines).Submit(t.Context(), provider.Batch{}); id != "" || provider.Undone(err) {
			t.Errorf("%s: %q, %v", reply, id, err)
		}
	}
}

func TestOnlyAClearAnswerMeansThatAJobIsGone(t *testing.T) {
	for want, reply := range map[error]provider.Output{
		provider.ErrNotFound:    {Stderr: "Job <41> is not found"},
		provider.ErrUnavailable: {Stdout: "JOBID USER STAT\n"},
	} {
		if _, err := answering(reply, new([]string)).Job(t.Context(), "41", "n"); !errors.Is(err, want) {
			t.Errorf("%+v: %v", reply, err)
		}
	}
	for _, status := range []string{"SSUSP", "UNKNOWN", "ZOMBI"} {
		if job, err := answering(provider.Output{Stdout: "41 u " + status + " q a b"}, new([]string)).Job(t.Context(), "41", "n"); err != nil || job.State.Over() {
			t.Errorf("%s: %+v, %v", status, job, err)
		}
	}
}

func TestTheScriptPassesOneAssignedCardOn(t *testing.T) {
	text, err := script(provider.Batch{Queue: "gpu", GPUs: 1, Directives: []string{"-q other"}, Command: []string{"printenv", "CUDA_VISIBLE_DEVICES"}})
	if err != nil || !strings.HasPrefix(text, "#!/bin/sh\n#JSUB -q gpu\n#JSUB -gpgpu 1\n#JSUB -q other\n") {
		t.Fatal(text, err)
	}
	for rank, want := range map[string]string{"1;gpu01:3;": "3\n", "1;gpu01:GPU-ab;": "GPU-ab\n", "1;gpu01:0,1;": "", "": ""} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", text)
		cmd.Env = []string{"PATH=/usr/bin:/bin", "JH_GPU_RANK=" + rank}
		if got, _ := cmd.Output(); string(got) != want {
			t.Errorf("%s gives %q", rank, got)
		}
	}
	if _, err := script(provider.Batch{Directives: []string{strings.Repeat("x", maxScriptBytes)}}); err == nil {
		t.Error("an over-long script was accepted")
	}
}

func TestAScriptsOwnCardsAndLimitCount(t *testing.T) {
	batch := provider.Batch{GPUs: 1, Directives: []string{`-gpgpu "4 type=A100" # all`, "-W 1:30", "-gpgpu 2"}, Command: []string{"printenv", "CUDA_VISIBLE_DEVICES"}}
	if given := allocationOf(batch); given != (provider.Allocation{Time: 90 * time.Minute, GPUs: 4}) {
		t.Errorf("got %+v", given)
	}
	text, err := script(batch)
	if err != nil {
		t.Fatal(err)
	}
	for rank, want := range map[string]string{"4;gpu01:0,2,4,6;": "0,2,4,6\n", "4;gpu01:0;": "", "4;gpu01:0 2 4 6;": "", "4;a:0,1;b:0,1;": ""} {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", text)
		cmd.Env = []string{"PATH=/usr/bin:/bin", "JH_GPU_RANK=" + rank}
		if got, _ := cmd.Output(); string(got) != want {
			t.Errorf("%s gives %q", rank, got)
		}
	}
}
