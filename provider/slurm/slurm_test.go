//go:build unix

package slurm

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/provider"
)

// A real Slurm is driven in package e2e. These are the replies that it cannot be made to give.

// answering returns a driver whose sinfo shows one partition and whose other commands get that reply. It notes what sbatch was sent.
func answering(reply provider.Output, err error, sent *string) provider.Scheduler {
	return Driver().OpenScheduler(func(_ context.Context, line, stdin string) (provider.Output, error) {
		if strings.Contains(line, "sinfo ") {
			return provider.Output{Stdout: "gpu*|1-04:00:00|n/a|gpu:a100:4(S:0-1),gpu:v100:2|up mix\n"}, nil
		}
		*sent = line + "\n" + stdin
		return reply, err
	})
}

// inShell returns a driver whose commands are those shell functions, in an environment with those variables.
func inShell(functions string, env ...string) slurm {
	return slurm{func(ctx context.Context, line, stdin string) (provider.Output, error) {
		var stderr strings.Builder
		cmd := exec.CommandContext(ctx, "sh", "-c", functions+"\n"+line)
		cmd.Env, cmd.Stdin, cmd.Stderr = append([]string{"PATH=/usr/bin:/bin"}, env...), strings.NewReader(stdin), &stderr
		stdout, _ := cmd.Output()
		return provider.Output{Stdout: string(stdout), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}, nil
	}}
}

func TestWhatASubmissionProves(t *testing.T) {
	for want, replies := range map[error][]provider.Output{
		nil: {{Stdout: "41\n"}, {Stdout: "Welcome 2027\n41\n"}, {Stdout: "Submitted batch job 41\n"}},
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
		Queue: "gpu", Host: "n1", CPUs: 8, GPUs: 2, Time: 28 * time.Hour, Directives: []string{"--mem=64G # -a comment", "--gres scratch:10"}, Command: []string{"/a b/snipe", "it's"},
		Model: func(known []string) (string, bool) { return known[1], true },
	}
	s := answering(provider.Output{Stdout: "41"}, nil, &script)
	_, err := s.Submit(t.Context(), batch)
	if err != nil || !strings.HasSuffix(script, ` '--partition=gpu' '--nodelist=n1' '--cpus-per-task=8' '--time=1680' '--gres=scratch:10,gpu:v100:2' --requeue
#!/bin/sh
#SBATCH --mem=64G # -a comment
#SBATCH --gres scratch:10
exec '/a b/snipe' 'it'\''s'
`) {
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
		"41|PENDING|1|gpu|BeginTime": provider.JobPending, "41|COMPLETING|1|gpu|None": provider.JobRunning, "41|SOMETHING_NEW|1|gpu|None": provider.JobRunning,
		"41|NODE_FAIL|1|gpu|None": provider.JobEvicted, "41|OUT_OF_MEMORY|1|gpu|None": provider.JobFailed, "40|FAILED|1|gpu|BadConstraints\n41|RUNNING|1|gpu|None": provider.JobRunning,
	} {
		if job, err := answering(provider.Output{Stdout: row}, nil, new("")).Job(t.Context(), "", "n"); err != nil || job.State != want {
			t.Errorf("%s: %+v, %v", row, job, err)
		}
	}
	if _, err := answering(provider.Output{Status: 1}, nil, new("")).Job(t.Context(), "41", "n"); !errors.Is(err, provider.ErrUnavailable) {
		t.Errorf("a failed query: %v", err)
	}
}

func TestWhatIsStatedBeatsTheEnvironment(t *testing.T) {
	const functions = `sinfo() { :; }; sbatch() { env | grep -E '^S(BATCH|LURM)_' >&2; return 1; }`
	env := strings.Fields("SBATCH_ACCOUNT=lab SBATCH_PARTITION=a SBATCH_TIMELIMIT=9 SBATCH_QOS=low SBATCH_GPUS=8 SBATCH_MEM_PER_CPU=1G SBATCH_ARRAY_INX=1-9 SBATCH_WAIT=1 SLURM_CLUSTERS=x")
	err := inShell(functions, env...).Check(t.Context(), provider.Batch{Queue: "b", GPUs: 1, Directives: []string{"-t 5 --qos high", "--mem=4G", "-My"}})
	if err == nil || !strings.Contains(err.Error(), "SBATCH_ACCOUNT=lab") || strings.Count(err.Error(), "=") != 1 {
		t.Errorf("sbatch's variables: %v", err)
	}
}

func TestPreview(t *testing.T) {
	const functions = `sinfo() { printf '%s\n' 'long*|2-00:00:00|1:00:00|(null)|up idle' 'debug|5:00|n/a|(null)|up idle' 'open|infinite|n/a|(null)|up idle'; }`
	for _, c := range []struct {
		directives, env string
		want            provider.Allocation
	}{
		{"--time=4:00 --gres=gpu:a100:4", "SBATCH_TIMELIMIT=90", provider.Allocation{Time: 4 * time.Minute, GPUs: 4}},
		{"-t 90 -G 2", "", provider.Allocation{Time: 90 * time.Minute, GPUs: 2}},
		{"-t1:30 --gpus-per-node=v100:3", "", provider.Allocation{Time: 2 * time.Minute, GPUs: 3}},
		{`--time "1:02:00" # --time=9`, "", provider.Allocation{Time: 62 * time.Minute}},
		{"--time=1-2 -N 2 --gpus=8", "", provider.Allocation{Time: 26 * time.Hour}},
		{"--time=1-2:30", "", provider.Allocation{Time: 26*time.Hour + 30*time.Minute}},
		{"--time=600 --time-min=8", "", provider.Allocation{Time: 8 * time.Minute}},
		{"--time=infinite", "", provider.Allocation{}},
		{"", "SBATCH_TIMELIMIT=3", provider.Allocation{Time: 3 * time.Minute}},
		{"", "", provider.Allocation{Time: time.Hour}},
		{"", "SBATCH_PARTITION=debug", provider.Allocation{Time: 5 * time.Minute}},
		{"-p open,debug,long", "", provider.Allocation{Time: 5 * time.Minute}},
		{"-p open", "SBATCH_PARTITION=debug", provider.Allocation{}},
	} {
		got, err := inShell(functions, strings.Fields(c.env)...).Preview(t.Context(), provider.Batch{Directives: []string{c.directives}})
		if err != nil || got != c.want {
			t.Errorf("%s %s: %+v, %v", c.env, c.directives, got, err)
		}
	}
}

// twoClusters has job 41 only on the cluster named far.
const twoClusters = `
far() { case "$*" in *--clusters=*far*) return 0;; esac; return 1; }
sinfo() { if far "$@"; then echo 'gpu*|10:00|n/a|(null)|up idle'; fi; }
sbatch() { echo '41;far'; }
scancel() { far "$@" && [ "$2" = 41 ]; }
squeue() {
	case "$*" in *near*) printf 'CLUSTER: near\nJOBID|STATE|NODES|PARTITION|REASON\n\n';; esac
	if far "$@"; then printf 'CLUSTER: far\nJOBID|STATE|NODES|PARTITION|REASON\n41|RUNNING|1|gpu|None\n'; fi
}`

func TestAJobIsFollowedOnTheClusterThatTookIt(t *testing.T) {
	for directive, env := range map[string]string{"--clusters=near,far": "A=", "-M far": "SBATCH_CLUSTERS=near", "": "SBATCH_CLUSTERS=near,far"} {
		s, batch := inShell(twoClusters, env), provider.Batch{Name: "n", Directives: []string{directive}}
		given, previewErr := s.Preview(t.Context(), batch)
		id, submitErr := s.Submit(t.Context(), batch)
		known, jobErr := s.Job(t.Context(), id, "n")
		found, findErr := s.Find(t.Context(), batch)
		err := errors.Join(previewErr, submitErr, jobErr, findErr, s.Cancel(t.Context(), id))
		if err != nil || given.Time != 10*time.Minute || known.ID != "41;far" || found != known {
			t.Errorf("%s %s: %+v, %+v, %+v, %v", env, directive, given, known, found, err)
		}
	}
}

func TestOnlyALimitThatCannotLiftIsHopeless(t *testing.T) {
	const sinfo = `sinfo() { case "$*" in *small*) echo 'small|8|1-2';; esac; case "$*" in *large*) echo 'large|8|1-infinite';; esac; }`
	for row, want := range map[string]bool{
		"2|small|PartitionNodeLimit": false, "3|small|PartitionNodeLimit": true, "9|large|PartitionNodeLimit": true,
		"3|small,large|PartitionNodeLimit": false, "3|unlisted|PartitionNodeLimit": false,
		"1|small|PartitionTimeLimit": true, "1|small,large|PartitionTimeLimit": false,
		"1|small|QOSMaxWallDurationPerJobLimit": true, "1|small|Resources": false,
	} {
		job, err := inShell(sinfo+"; squeue() { echo '41|PENDING|"+row+"'; }").Job(t.Context(), "41", "n")
		if err != nil || job.Hopeless != want {
			t.Errorf("%s: %+v, %v", row, job, err)
		}
	}
}
