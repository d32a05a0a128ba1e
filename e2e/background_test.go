//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

const (
	waitingForWork = "left work running"
	statusUnknown  = "The exit status of that work is unknown"
)

// trainer works until the file `finish` exists in its folder, and then writes its result.
const trainer = `#!/usr/bin/env perl
$0 = $ENV{TITLE} if $ENV{TITLE};
mkdir 'out';
open my $pid, '>', 'out/pid'; print $pid $$; close $pid;
select undef, undef, undef, 0.05 until -e 'finish';
open my $result, '>', "out/$ARGV[0]"; print $result 'trained';
`

func needLinux(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("jobs run on Linux, and this needs its /proc")
	}
}

// awaitPID returns the process id that a job writes to a file.
func awaitPID(t *testing.T, file string) (pid int) {
	t.Helper()
	if !eventually(func() bool {
		text, _ := os.ReadFile(file)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	}) {
		t.Fatal("no process id in", file)
	}
	return pid
}

func wantEnded(t *testing.T, file string) {
	t.Helper()
	p, alive := proc.Find(awaitPID(t, file))
	if alive {
		t.Errorf("%s still runs", p.Command)
	}
}

func TestALaunchersBackgroundWorkIsWaitedForAndSaved(t *testing.T) {
	u := sandboxUser(t)
	tree{"train": trainer, "train.sh": "nohup ./train model --token=s3cret >train.log 2>&1 &\ntail -f /dev/null &\n"}.Write(t, u.dir)
	p := u.start("--instance", "my-box", "--workdir", ".", "--remote-dir", "job", "--checkpoint", "out", "--every", "200ms", "--store", "bucket", "--output", "out", "--", "bash", "train.sh")
	p.await(waitingForWork)
	p.await("Checkpoint 1 saved")
	tree{"finish": ""}.Write(t, u.myBox()+"/autodl-tmp/job")
	_ = p.Wait()
	p.says("status 0", "perl (pid ", "Job finished")
	if said := p.stderr.String(); strings.Contains(said, "s3cret") || strings.Contains(said, "tail") {
		t.Errorf("it said:\n%s", said)
	}
	_, err := os.Stat(u.dir + "/out/model")
	must(t, err)
	u.wantNoBill()
}

func TestEveryFormOfBackgroundWorkIsWaitedFor(t *testing.T) {
	needLinux(t)
	t.Parallel()
	for name, launch := range map[string]string{
		"a double fork with no environment": `(env -i setsid ./train model &)`,
		"a process that sets its title":     `TITLE="$(printf '%-9999s' trainer)" setsid ./train model &`,
		"work behind a sleep":               `(sleep 1.5 && ./train model) &`,
		"tmux":                              `tmux new -d -s job './train model'`,
		"keys sent to tmux":                 `tmux new -d -s job 'bash --norc'; tmux send-keys -t job './train model' Enter`,
		"screen":                            `screen -dmS job ./train model`,
	} {
		t.Run(name, func(t *testing.T) {
			u := multiplexerUser(t, strings.Fields(launch)[0])
			p := u.start(local("--", launch)...)
			p.await(waitingForWork)
			tree{"finish": ""}.Write(t, u.dir)
			// A pane's status goes to its server, unless that ends first.
			if p.exits(0); !strings.Contains(name, "tmux") && name != "screen" {
				p.says("Job finished")
			}
			_, err := os.Stat(u.dir + "/out/model")
			must(t, err)
		})
	}
}

// multiplexerUser has the trainer, and private sockets for tmux and screen. It needs program if that is one of them.
func multiplexerUser(t *testing.T, program string) *user {
	t.Helper()
	if program == "tmux" || program == "screen" {
		need(t, program)
	}
	u, _ := labUser(t, 0)
	sockets, err := os.MkdirTemp("", "mux") //nolint:usetesting // a test's own folder is too long for a socket's name
	must(t, err)
	tag := "SNIPE_TEST_SOCKETS=" + sockets
	t.Cleanup(func() {
		(&proc.Tree{Tag: tag}).End(0)
		_ = os.RemoveAll(sockets)
	})
	u.env = append(u.env, "TMUX_TMPDIR="+sockets, "SCREENDIR="+sockets, "SHELL=/bin/sh", tag)
	tree{"train": trainer}.Write(t, u.dir)
	return u
}

// tmux runs it as the user would in another terminal.
func (u *user) tmux(args ...string) string {
	u.Helper()
	cmd := exec.CommandContext(u.Context(), "tmux", args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.Fatalf("tmux %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestOnlyTheJobsOwnTmuxSessionsAreWaitedForAndEnded(t *testing.T) {
	needLinux(t)
	t.Parallel()
	for _, c := range []struct {
		name, launch string
		userFirst    bool
	}{
		{"a session on the user's server", `tmux new -d -s job './train model'; tmux new -d -s idle`, true},
		{"a window in the user's session", `tmux new-window -d -t mine './train model'`, true},
		{"the user's session on the job's server", `tmux new -d -s job './train model'; tmux new -d -s idle`, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := multiplexerUser(t, "tmux")
			mine := []string{"new", "-d", "-s", "mine", "sleep 600"}
			if c.userFirst {
				u.tmux(mine...)
			}
			p := u.start(local("--", c.launch)...)
			p.await(waitingForWork)
			if !c.userFirst {
				u.tmux(mine...)
			}
			tree{"finish": ""}.Write(t, u.dir)
			_ = p.Wait()
			p.says(statusUnknown)
			_, err := os.Stat(u.dir + "/out/model")
			must(t, err)
			if !eventually(func() bool { return u.tmux("list-panes", "-a", "-F", "#S") == "mine\n" }) {
				t.Errorf("the panes are %q", u.tmux("list-panes", "-a"))
			}
		})
	}
}

func TestIdleHelpersAreEndedWithoutAWait(t *testing.T) {
	u := multiplexerUser(t, "")
	tree{"server": trainer}.Write(t, u.dir)
	p := u.snipe(0, local("--setup", "./server setup &", "--", `
		(exec -a tensorboard sleep 600) & echo $! >board
		tail -f /dev/null | tee copy & echo $! >tee
		(while :; do sleep 600; done) & sleep 0.2; kill $!; wait $! 2>/dev/null
		exec > >(tee log); echo done`)...)
	p.says("Job finished")
	if strings.Contains(p.stderr.String(), waitingForWork) {
		t.Errorf("it waited:\n%s", &p.stderr)
	}
	for _, file := range []string{"board", "tee", "out/pid"} {
		wantEnded(t, filepath.Join(u.dir, file))
	}
}

func TestALauncherWhoseLastLineFailsKeepsItsWorkAndItsStatus(t *testing.T) {
	u := multiplexerUser(t, "")
	p := u.start(local("--", "nohup ./train model >/dev/null 2>&1 & exit 7")...)
	p.await(waitingForWork)
	tree{"finish": ""}.Write(t, u.dir)
	p.exits(7)
	_, err := os.Stat(u.dir + "/out/model")
	must(t, err)
}

func TestAFailedTorchrunsWorkersAreNotWaitedFor(t *testing.T) {
	needLinux(t)
	u := multiplexerUser(t, "")
	u.snipe(1, local("--", `TORCHELASTIC_RUN_ID=none setsid -f ./train model; until [ -s out/pid ]; do sleep 0.05; done; exit 1`)...).says("status 1")
	wantEnded(t, u.dir+"/out/pid")
}

func TestTheWaitForBackgroundWorkCanBeEnded(t *testing.T) {
	t.Parallel()
	const launch = "nohup ./train model >/dev/null 2>&1 &"
	t.Run("by Ctrl-C", func(t *testing.T) {
		u := multiplexerUser(t, "")
		p := u.command(local("--", launch)...)
		p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		must(t, p.Start())
		p.await(waitingForWork)
		must(t, p.Process.Signal(syscall.SIGINT))
		p.exits(130)
		wantEnded(t, u.dir+"/out/pid")
	})
	t.Run("by snipe stop, which lets work in tmux save", func(t *testing.T) {
		u := multiplexerUser(t, "tmux")
		tree{"saver": "#!/bin/sh\ntrap 'sleep 0.3; echo saved >state; exit' TERM\nwhile :; do sleep 0.1; done\n"}.Write(t, u.dir)
		p := u.start(local("--", `tmux new -d 'sh -c "./saver; true"; sleep 600'; tmux new -d`)...)
		p.await(waitingForWork)
		u.snipe(0, "stop")
		p.exits(130)
		_, err := os.Stat(u.dir + "/state")
		must(t, err)
	})
	t.Run("by a limit", func(t *testing.T) {
		u := sandboxUser(t)
		tree{"train": trainer}.Write(t, u.dir)
		u.snipe(124, "--instance", "my-box", "--workdir", ".", "--idle-stop", "2s", "--", launch).says(waitingForWork)
		u.wantNoBill()
	})
}

// The stand-in for Docker has what matters here: a namespace whose processes all die with its first.
func TestAContainerLastsAsLongAsItsBackgroundWork(t *testing.T) {
	if exec.CommandContext(t.Context(), need(t, "unshare"), "--pid", "--fork", "true").Run() != nil {
		lacking(t, "a process namespace needs root")
	}
	u, c := labUser(t, 0)
	tree{"docker": `#!/bin/sh
[ "$1" = run ] || exit 0
while [ "$1" != image ]; do case $1 in SNIPE_CONTAINER_TAG=*) tag=$1;; esac; shift; done; shift
exec unshare --pid --fork --kill-child perl -e '$main = fork or exec @ARGV; 1 until wait == $main; exit $? >> 8' env "$tag" "$@"
`}.Write(t, c.dir)
	tree{"train": trainer}.Write(t, u.dir)
	u.snipe(3, local("--container", "image", "--", "exit 3")...)

	p := u.start(local("--container", "image", "--", "nohup ./train model >/dev/null 2>&1 & tail -f /dev/null &")...)
	p.await(waitingForWork)
	tree{"finish": ""}.Write(t, u.dir)
	_ = p.Wait()
	p.says(statusUnknown)
	_, err := os.Stat(u.dir + "/out/model")
	must(t, err)
}
