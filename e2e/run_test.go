//go:build unix

package e2e

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestTheDemoShowsEverythingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.env = append(u.env, "AUTODL_TOKEN=must-not-be-used")
	u.snipe(0, "--demo", "--type", "RTX 4090", "--max-retries", "30").says(
		"simulated", "about 25 minutes", "Poll 1/30", "sold out", "next in 4s", "Got 1 × RTX 4090", "group received",
		"Cards verified", "Job started", "Checkpoint 1 saved", "Job finished", "is off", "cost about ¥0.01", "epoch 6/6")
	for _, entry := range u.env {
		if dir, ok := strings.CutPrefix(entry, "TMPDIR="); ok {
			tree{}.Check(t, dir)
		}
	}
}

func TestTheExampleJob(t *testing.T) {
	u := sandboxUser(t)
	must(t, os.CopyFS(u.dir+"/count", os.DirFS("../examples/count")))
	args := []string{"-f", "count/job.yaml", "--env", "PAUSE=0", "--env", "EPOCHS=2"}
	u.snipe(0, args...).says("epoch 2/2")
	tree{"summary.txt": "trained for 2 epochs\n"}.Check(t, u.dir+"/count/results")

	u.snipe(2, args...).says("count has finished", "--fresh")
	u.snipe(0, append(args, "--from", "count", "--env", "EPOCHS=3")...).says("resuming after epoch 2", "epoch 3/3")
	u.snipe(0, "checkpoint", "restore", "home", "--store", "bucket", "--name", "count")
	tree{"epoch": "3\n"}.Check(t, u.dir+"/home")
	u.wantNoBill()
}

func TestARestartUsesTheResumeCommand(t *testing.T) {
	u := sandboxUser(t)
	tree{"job.yaml": `
type: 4090
restarts: 1
budget: ¥5
checkpoint: out
command: echo 7 >out/epoch; exit 1
resume_command: [sh, -c, 'cat "$SNIPE_RESUME_FROM/epoch"']
`}.Write(t, u.dir)
	u.snipe(0, "-f", "job.yaml").says("restart 1 of 1").prints("7\n")
	u.snipe(0, "cost", "--by", "gpu").says("RTX 4090", "¥0.01", "total")
}

func TestUsersTextArrivesUnchanged(t *testing.T) {
	u := sandboxUser(t)
	words := []string{"a b", "$HOME", "`id`", "it's", `"`, "", "*", "第一\n行", "-n", "x=y"}
	u.env = append(u.env, "HF_TOKEN=hf_$(secret) 'value'")
	p := u.snipe(0, append([]string{"--instance", "my-box", "--env", "HF_TOKEN", "--setup", `printf '[%s]' "$HF_TOKEN"`, "--", "printf", "[%s]"}, words...)...)
	p.prints("[hf_$(secret) 'value'][" + strings.Join(words, "][") + "]")

	state := filepath.Join(filepath.Dir(u.dir), "state")
	for _, dir := range []string{state, u.myBox() + "/.snipe/attempts"} {
		for name, content := range testfiles.Read(t, dir) {
			if strings.Contains(content, sandbox.Token) || strings.Contains(content, "hf_$(secret)") && !strings.HasSuffix(name, ".log") {
				t.Errorf("%s holds a secret", name)
			}
		}
	}
}

func TestTheJobsSurroundings(t *testing.T) {
	u := sandboxUser(t)
	tree{"code.py": "", ".gitignore": "*.pt\n", "big.pt": "", "../sets/a/x.csv": "", "../one.txt": ""}.Write(t, u.dir)
	p := u.snipe(0, "--type", "4090", "--gpus", "2-", "--name", "实验", "--workdir", ".", "--data", "../sets/a", "--data", "../one.txt:in", "--checkpoint", "out/*.pt",
		"--setup", "conda activate torch", "--", `pwd; find . -type f | sort; command -v python; echo $HF_HOME; echo $SNIPE_CHECKPOINT_DIR
echo $CONDA_DEFAULT_ENV $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER $NUM_GPUS $PYTHONUNBUFFERED $SNIPE_ATTEMPT ${SNIPE_RESUME_FROM-unset} ${#SNIPE_RUN}`)
	p.says("Will send", "2 file(s)", "Left out (1): big.pt", "Ordered")
	p.prints(strings.ReplaceAll(`~/autodl-tmp/snipe/实验
./.gitignore
./a/x.csv
./code.py
./in/one.txt
~/miniconda3/envs/torch/bin/python
~/autodl-tmp/.cache/huggingface
~/autodl-tmp/snipe/实验/out
torch 0,1 PCI_BUS_ID 2 1 1 unset 6
`, "~", u.Machines.Home(u.Market.Instances()[1].ID)))
}

func TestAFailureInJSON(t *testing.T) {
	u := sandboxUser(t)
	p := u.snipe(7, "--type", "4090", "--json", "--hold", "0", "--env", "API_KEY=0123456789", "--", `printf 'a\r\n<at user_id="all">\n'; echo $API_KEY >&2; printf 末; exit 7`)
	var types, lines []string
	for _, e := range p.events() {
		if e.Type == "log" {
			lines = append(lines, e.Text)
		}
		if e.Type != "notice" && e.Type != "progress" {
			types = append(types, e.Type)
		}
	}
	if want := []string{"poll", "ordered", "acquired", "verified", "started", "log", "finished", "stopped"}; !slices.Equal(slices.Compact(types), want) {
		t.Errorf("events: %v", types)
	}
	if want := []string{"a", `<at user_id="all">`, "0123456789", "末"}; !slices.Equal(lines, want) || *p.event("finished").ExitCode != 7 {
		t.Errorf("lines: %q", lines)
	}
	if texts := u.Chat.Texts(); len(texts) != 2 || !strings.HasSuffix(texts[1], "a\n＜at user_id=\"all\">\n***\n末") {
		t.Errorf("chat: %q", texts)
	}
	u.wantNoBill()
}

func TestAFailedSetupHoldsTheMachineAndThenStopsIt(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(127, "--type", "4090", "--hold", "2s", "--setup", "pip-instal x\necho unreachable", "--", "echo job").says("Setup failed with status 127", "stops at")
	if !eventually(func() bool { return !u.billing() }) {
		t.Error("the machine is still on")
	}
}

func TestAJobOutlivesAKilledController(t *testing.T) {
	u := sandboxUser(t)
	first := u.start("--instance", "my-box", "--", `echo one; until [ -e next ]; do sleep 0.05; done; echo two; touch seen; until [ -e last ]; do sleep 0.05; done; exit 4`)
	first.await("one\n")
	must(t, first.Process.Kill())
	first.exits(-1)

	tree{"next": ""}.Write(t, u.myBox()+"/autodl-tmp")
	second := u.start("resume")
	second.await("two\n")
	tree{"last": ""}.Write(t, u.myBox()+"/autodl-tmp")
	second.exits(4).prints("two\n")
	u.snipe(0, "logs").prints("one\ntwo\n")
}

func TestADetachedJobStopsItsOwnMachine(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--instance", "my-box", "--detach", "--", `echo one; until [ -e next ]; do sleep 0.05; done; echo two`).says("The job goes on")
	var runs []struct {
		State             string
		Billing, Attached bool
	}
	must(t, json.Unmarshal([]byte(u.snipe(0, "status", "--json").stdout.String()), &runs))
	if len(runs) != 1 || runs[0].State != "running" || !runs[0].Billing || runs[0].Attached {
		t.Errorf("status: %+v", runs)
	}

	logs := u.start("logs", "-f")
	logs.await("one\n")
	tree{"next": ""}.Write(t, u.myBox()+"/autodl-tmp")
	logs.exits(0).prints("one\ntwo\n")
	if !eventually(func() bool { return !u.billing() }) || len(u.Market.Requests(sandbox.PathPowerOff)) > 0 || len(u.Chat.Texts()) != 2 {
		t.Errorf("instances %+v, chat %q", u.Market.Instances(), u.Chat.Texts())
	}
	u.snipe(0, "status").says("succeeded")
}

func TestStoppingEndsTheWholeProcessTree(t *testing.T) {
	u := sandboxUser(t)
	u.Market.PowerOn(u.Market.Instances()[0].ID, false)
	// The instance is merely borrowed, so it is not a power cut that ends these.
	job := u.start("--instance", "my-box", "--checkpoint", "out", "--store", "bucket", "--", `
		trap 'echo saved >out/state; exit 0' TERM
		(perl -MPOSIX -e 'setsid; exec "sleep", 600' & echo $! >pids); env -i sleep 600 & echo $! >>pids
		echo ready; wait`)
	job.await("ready\n")
	u.snipe(0, "stop")
	job.exits(130).says("Last checkpoint (1) saved", "Job stopped", "snipe did not start it")

	pids, err := os.ReadFile(u.myBox() + "/autodl-tmp/pids")
	must(t, err)
	for _, p := range proc.List() {
		if slices.Contains(strings.Fields(string(pids)), strconv.Itoa(p.PID)) {
			t.Errorf("%s still runs", p.Command)
		}
	}
}

func TestAChangedHostKeyGetsNothing(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--instance", "my-box", "--", "true")
	u.Machines.ChangeHostKey(u.Market.Instances()[0].ID)
	u.snipe(125, "--instance", "my-box", "--", "echo ran").says("another SSH host key", "--forget-key").prints("")
	u.wantNoBill()
	u.snipe(0, "instances", "--forget-key", "my-box")
	u.snipe(0, "--instance", "my-box", "--", "echo ran").prints("ran\n")
}

func TestWithoutAShutdownCommandTheAgentIsHandedNone(t *testing.T) {
	u := sandboxUser(t)
	u.editConfig("shutdown_command", "} #")
	u.editConfig(", }", "}")
	u.snipe(0, "--type", "4090", "--", "true").says("cannot stop itself", "is off")
	u.wantNoBill()
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	options := quickMarket()
	options.Hosts[0].Idle = 0
	options.Instances[0].Status, options.Instances[0].WithoutGPU = "running", true
	u := newUser(t).withSandbox(sandbox.Options{Market: options})

	p := u.command("--instance", "my-box", "--", "echo working; sleep 600")
	p.Stdout, p.Stderr, p.Env = nil, nil, append(p.Env, "TERM=xterm", "NO_COLOR=1")
	terminal, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Cols: 200, Rows: 40})
	must(t, err)
	defer terminal.Close()
	go io.Copy(&p.stdout, terminal) //nolint:errcheck // ends with the process
	press := func(after, keys string) {
		p.await(after)
		_, err := terminal.WriteString(keys)
		must(t, err)
	}

	press("Restart it when cards are free?", "y\n")
	p.await("\rPoll 1, next in 1s: my-box RTX 4090: not available, too few free cards on one host (0 idle at ¥1.88)\x1b[K")
	u.Market.SetIdle("", 1)
	press("working", "\x03")
	press("Stop the job", "y\n")
	p.exits(130)
	u.wantNoBill()
}

func TestAClosedPipeDoesNotLeaveTheBillRunning(t *testing.T) {
	u := sandboxUser(t)
	p := u.command("--type", "4090", "--", "seq 100000")
	r, w, err := os.Pipe()
	must(t, err)
	p.Stdout = w
	must(t, p.Start())
	_, _ = r.Close(), w.Close()
	p.exits(0)
	u.wantNoBill()
}

func TestTheSandboxCommand(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	server := u.start("sandbox", "--json")
	server.await("}")
	var ready struct{ Config string }
	must(t, json.Unmarshal([]byte(server.stdout.String()), &ready))
	u.snipe(0, "--config", ready.Config, "--instance", "my-box", "--", "nvidia-smi").says("Simulated RTX 4090")
	must(t, server.Process.Signal(syscall.SIGINT))
	server.exits(0).says("group received")
	if _, err := os.Stat(ready.Config); err == nil {
		t.Error("the sandbox's folder is still there")
	}
}
