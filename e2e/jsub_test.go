//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// jsubUser has a stand-in cluster, whose state is in the returned folder, and the sandbox's chat.
func jsubUser(t *testing.T) (*user, string) {
	u, _ := labUser(t, 20000, 0)
	profile, err := filepath.Abs("testdata/jsub/profile")
	must(t, err)
	state := t.TempDir()
	u.withSandbox(sandbox.Options{Market: quickMarket()})
	u.editConfig("accounts:\n", "accounts:\n  hpc: {provider: jsub, queue: gpu, request_gpus: false, poll: 100ms, profile: '"+profile+"'}\n")
	u.env = append(u.env, "JSUB="+state, "JH_JJOBS_FORMAT=mine", "CUDA_VISIBLE_DEVICES=0")
	return u, state
}

func TestJsubIsSubmittedAgainUntilTheDoneFileAppears(t *testing.T) {
	u, state := jsubUser(t)
	tree{"lose-reply": ""}.Write(t, state)
	p := u.start("--on", "hpc", "--settle", "0", "--node", "gpu02", "--time", "4s", "--done-file", "finish", "--",
		`echo "attempt $SNIPE_ATTEMPT on $CUDA_VISIBLE_DEVICES"; [ $SNIPE_ATTEMPT != 3 ] || touch finish; while kill -0 $PPID 2>/dev/null; do sleep 0.05; done`)

	// The second job's node fails.
	p.await("attempt 2")
	text, err := os.ReadFile(state + "/42/pid")
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err)
	must(t, syscall.Kill(pid, syscall.SIGKILL))

	p.exits(0).says("no clear answer", "job 41", "time limit", "job 42", "(EXIT), so it is queued again", "job 43", "finish exists", "attempt 1 on 1", "attempt 3 on 1")
	jobs := testfiles.Read(t, state)
	if !strings.HasPrefix(jobs["41/script"], "#!/bin/sh\n#JSUB -q gpu\n#JSUB -m gpu02\nexec ") || !strings.HasSuffix(jobs["41/args"], "-W 1\n") {
		t.Errorf("the first job: %q %q", jobs["41/script"], jobs["41/args"])
	}
}

func TestAFailureUnderJsubIsNotSubmittedAgain(t *testing.T) {
	u, _ := jsubUser(t)
	if p := u.snipe(7, "--on", "hpc", "--settle", "0", "--", "exit 7"); strings.Count(p.stderr.String(), "submitted job") != 1 {
		t.Error(&p.stderr)
	}
}

func TestTheControllerTellsWhatANodeWithoutInternetCouldNot(t *testing.T) {
	u, state := jsubUser(t)
	tree{"full": ""}.Write(t, state)
	u.editConfig(sandbox.ChatSecret, "unreachable")
	u.snipe(0, "--on", "hpc", "--settle", "0", "--detach", "--", "true")
	u.editConfig("unreachable", sandbox.ChatSecret)
	must(t, os.Remove(state+"/full"))
	if !eventually(func() bool { text, _ := os.ReadFile(state + "/41/state"); return string(text) == "DONE\n" }) {
		t.Fatal("the job did not end")
	}
	u.snipe(0, "resume")
	if texts := u.Chat.Texts(); len(texts) != 1 || !strings.Contains(texts[0], "Job finished") {
		t.Errorf("chat: %q", texts)
	}
}

func TestAPendingJobIsCancelledWhenTheMarketWins(t *testing.T) {
	u, state := jsubUser(t)
	tree{"full": ""}.Write(t, state)
	u.snipe(0, "--on", "hpc,sandbox", "--type", "4090", "--rent-after", "2s", "--", "echo ran").says("pending (Not enough GPUs: 3 hosts;)", "Ordered").prints("ran\n")
	if got := testfiles.Read(t, state)["jctrl"]; got != "kill 41\n" {
		t.Errorf("jctrl: %q", got)
	}
	must(t, os.Remove(state+"/full"))
	u.wantNoBill()
}

func TestAJobThatIsKilledAgainAndAgainIsGivenUp(t *testing.T) {
	u, _ := jsubUser(t)
	// The job's parent is its reaper, whose parent is the runner that a scheduler would signal.
	u.snipe(125, "--on", "hpc", "--settle", "0", "--", "kill $(ps -o ppid= -p $PPID); exec sleep 600").says("job 41", "job 42", "3 batch jobs in a row were killed")
}

func TestAWaitForIdleCardsOutlastsTheTimeLimit(t *testing.T) {
	u, _ := jsubUser(t)
	p := u.start("--on", "hpc", "--gpus", "2", "--time", "1s", "--", "true")
	p.await("submitted job 42")
	must(t, p.Process.Signal(os.Interrupt))
	p.exits(130)
}

func TestAJsubScriptGetsTheCardsThatItAsksFor(t *testing.T) {
	u, _ := jsubUser(t)
	u.env = append(u.env, newCards(t, 0, 20000, 0, 0, 0, 0).env()...)
	tree{"own.sh": "#!/bin/sh\n#JSUB -gpgpu 4\necho $NUM_GPUS $CUDA_VISIBLE_DEVICES\n"}.Write(t, u.dir)
	u.snipe(0, "--on", "hpc", "--settle", "0", "--script", "own.sh").prints("4 0,2,3,4\n")
}
