package background

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// asleep is a process that has done nothing so far.
func asleep(pid, parent int, command string) Process {
	return Process{Process: proc.Process{PID: pid, Parent: parent, Command: command, Args: strings.Fields(command), State: 'S'}, Usage: &proc.Usage{}}
}

// play shows a judge the processes of every other second, and returns when it ends the wait. It stops at never.
func play(judge *Judge, processesAt func(time.Duration) []Process) (time.Duration, Verdict) {
	if judge.CardsBusy == nil {
		judge.CardsBusy = func() bool { return false }
	}
	judge.Tally = &Tally{}
	start := time.Unix(1e9, 0)
	for at := time.Duration(0); ; at += 2 * time.Second {
		verdict := judge.Assess(start.Add(at), processesAt(at))
		if verdict.Over || at == never {
			return at, verdict
		}
	}
}

const never = 4 * time.Hour

func TestWhatIsAHelper(t *testing.T) {
	helpers := []string{
		"/opt/conda/bin/python3.10 /opt/conda/bin/tensorboard --logdir runs", "python -u -m tensorboard.main --logdir x", "python3 -m http.server 8000",
		"tail -f train.log", "tail -n 100 -F x", "watch -n1 nvidia-smi", "nvidia-smi -l 1", "nvidia-smi --query-gpu=index --loop-ms=500", "nvidia-smi dmon",
		"ssh-agent -s", "ssh -fNL 6006:localhost:6006 gate", "./clash-linux-amd64 -d .", "/x/wandb/bin/wandb-core --port-filename p", "python -m wandb service --debug",
		"wandb-service(2-1-s-4)", "sleep infinity", "sleep 60", "python -c from multiprocessing.resource_tracker import main;main(5)", "python /x/bin/jupyter-lab --no-browser",
	}
	work := []string{
		"python train.py --report_to tensorboard", "python tensorboard_export.py", "python watch.py", "bash watch", "python /x/bin/wandb agent me/sweep",
		"python /x/bin/wandb sync run", "python /x/bin/jupyter-nbconvert --execute a.ipynb", "ssh node2 python train.py", "tail -n 5 big", "cat a b",
		"tail --pid=7 -f /dev/null", "gpustat", "top -bn1", "wget https://example.test/data", "python -c import tensorboard",
	}
	for _, command := range slices.Concat(helpers, work) {
		judge := &Judge{}
		after, _ := play(judge, func(time.Duration) []Process { return []Process{asleep(10, 1, command)} })
		isHelper := after <= settleTime && len(judge.Tally.owed) == 0
		if isHelper != slices.Contains(helpers, command) {
			t.Errorf("%s: the wait ended after %v", command, after)
		}
	}
}

func TestHowLongTheWaitLasts(t *testing.T) {
	trainer := func(change func(p *Process, at time.Duration)) func(time.Duration) []Process {
		return func(at time.Duration) []Process {
			p := asleep(10, 1, "python train.py")
			change(&p, at)
			return []Process{p, asleep(11, 10, "python /bin/tensorboard")}
		}
	}
	spinning := trainer(func(p *Process, at time.Duration) { p.Usage.CPU = at })
	for name, c := range map[string]struct {
		judge     Judge
		processes func(time.Duration) []Process
		want      time.Duration
	}{
		"nothing":                       {Judge{}, func(time.Duration) []Process { return nil }, 0},
		"something that does nothing":   {Judge{}, trainer(func(p *Process, at time.Duration) { p.Usage.CPU = at / 10000 }), IdleTimeout},
		"computing":                     {Judge{}, spinning, never},
		"a line every 20 minutes":       {Judge{}, trainer(func(p *Process, at time.Duration) { p.Usage.IO = int64(at / (20 * time.Minute)) }), never},
		"blocked on a disk":             {Judge{}, trainer(func(p *Process, _ time.Duration) { p.State = 'D' }), never},
		"usage that cannot be read":     {Judge{}, trainer(func(p *Process, _ time.Duration) { p.Usage = nil }), never},
		"work on the card alone":        {Judge{CardsBusy: func() bool { return true }}, trainer(func(*Process, time.Duration) {}), never},
		"a failed command's spinner":    {Judge{CommandFailed: true}, spinning, StuckTimeout},
		"a failed launcher's nohup":     {Judge{CommandFailed: true}, trainer(func(p *Process, at time.Duration) { p.Usage.CPU, p.IgnoresHangup = at, true }), never},
		"a server that the setup began": {Judge{Services: []proc.Process{{PID: 10}}}, spinning, settleTime},
		"work behind a long sleep": {Judge{}, func(at time.Duration) []Process {
			if at < 3*time.Hour {
				return []Process{asleep(9, 1, "bash run.sh"), asleep(12, 9, "sleep 3h")}
			}
			return spinning(at)
		}, never},
		"a loop that only watches": {Judge{}, func(at time.Duration) []Process {
			command := []string{"sleep 2", "nvidia-smi", "bash run.sh"}[int(at.Seconds())%3]
			return []Process{asleep(9, 1, "bash run.sh"), asleep(100+int(at.Seconds()), 9, command)}
		}, IdleTimeout},
		"a loop of short programs": {Judge{}, func(at time.Duration) []Process {
			return []Process{asleep(9, 1, "bash run.sh"), asleep(100+int(at.Seconds()), 9, "python eval.py")}
		}, never},
		"a script that waits for a helper": {Judge{}, func(time.Duration) []Process {
			return []Process{asleep(9, 1, "bash run.sh"), asleep(10, 9, "ssh -fN gate")}
		}, scriptSettleTime},
		"a trainer that tail inherited": {Judge{}, func(at time.Duration) []Process {
			return append(spinning(at), asleep(1, 0, "tail -f log"))
		}, never},
		"a trainer that TensorBoard inherited": {Judge{}, func(at time.Duration) []Process {
			all := append(spinning(at), asleep(1, 0, "tensorboard"))
			all[0].IgnoresQuit = true
			return all
		}, never},
		"TensorBoard's own server": {Judge{}, func(time.Duration) []Process {
			return []Process{asleep(9, 1, "tensorboard"), asleep(10, 9, "/lib/bin/server")}
		}, settleTime},
		"a prompt in tmux": {Judge{}, func(time.Duration) []Process {
			prompt := asleep(10, 9, "-bash")
			prompt.HasTerminal = true
			return []Process{asleep(9, 1, "tmux new -d"), prompt}
		}, settleTime},
	} {
		after, verdict := play(&c.judge, c.processes)
		if after != c.want {
			t.Errorf("%s: the wait ended after %v, want %v", name, after, c.want)
		}
		if givenUp := verdict.Over && len(verdict.Work) > 0; givenUp != (c.want == IdleTimeout || c.want == StuckTimeout) {
			t.Errorf("%s: the verdict is %+v", name, verdict)
		}
	}
}

func TestOnlyRealWorkMakesTheStatusUnknown(t *testing.T) {
	nohup := func(p Process) Process {
		p.IgnoresHangup = true
		return p
	}
	for name, c := range map[string]struct {
		first, then []Process
		want        bool
	}{
		"a trainer that crashes at once": {[]Process{nohup(asleep(10, 1, "python train.py"))}, nil, true},
		"a trainer's last data loader":   {[]Process{asleep(10, 1, "python train.py")}, nil, false},
		"a helper behind pyenv's script": {
			[]Process{nohup(asleep(10, 1, "bash /shims/tensorboard")), asleep(11, 10, "readlink x")}, []Process{nohup(asleep(10, 1, "python /bin/tensorboard"))}, false,
		},
	} {
		judge := &Judge{}
		play(judge, func(at time.Duration) []Process {
			if at == 0 {
				return c.first
			}
			return c.then
		})
		if got := judge.Tally.Settle(time.Time{}, nil, nil, nil); got.Unknown != c.want {
			t.Errorf("%s: the outcome is %+v", name, got)
		}
	}
}

func TestWorkIsNamedWithoutItsArguments(t *testing.T) {
	inline := asleep(13, 1, "")
	inline.Args = []string{"bash", "-c", "TOKEN=secret run"}
	_, verdict := play(&Judge{}, func(time.Duration) []Process {
		return []Process{asleep(10, 1, "/env/bin/python -u src/train.py --token secret"), asleep(11, 10, "python src/train.py"), asleep(12, 1, "curl -u me:secret x"), inline}
	})
	if got := strings.Join(verdict.Work, ", "); got != "python train.py (pid 10), curl (pid 12), bash (pid 13)" {
		t.Errorf("the names are %s", got)
	}
}
