//go:build linux

package e2e

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// agentProcesses returns the processes with that verb on the sandbox account's own instance, oldest first.
func (u *user) agentProcesses(verb protocol.Verb) []proc.Process {
	found := slices.DeleteFunc(proc.List(), func(p proc.Process) bool {
		return p.Getenv("SNIPE_ROOT") != u.myBox() || len(p.Args) < 3 || p.Args[1] != protocol.Word || p.Args[2] != string(verb)
	})
	slices.SortFunc(found, func(a, b proc.Process) int {
		return cmp.Or(len(a.Started)-len(b.Started), strings.Compare(a.Started, b.Started), a.PID-b.PID)
	})
	return found
}

// hit signals the oldest of them, once there are that many.
func (u *user) hit(verb protocol.Verb, count int, signal syscall.Signal) {
	u.Helper()
	var found []proc.Process
	if !eventually(func() bool { found = u.agentProcesses(verb); return len(found) == count }) {
		u.Fatalf("%d processes are a %s", len(found), verb)
	}
	found[0].Signal(signal)
}

// logIn opens `snipe ssh` on a terminal, and returns that with the process, whose stdout is the screen.
func (u *user) logIn() (*process, *os.File) {
	u.Helper()
	p := u.command("ssh")
	p.Stdout, p.Stderr, p.Env = nil, nil, append(p.Env, "TERM=dumb")
	terminal, err := pty.StartWithSize(p.Cmd, &pty.Winsize{Cols: 200, Rows: 40})
	must(u, err)
	u.Cleanup(func() { _, _ = terminal.Close(), p.Wait() })
	go io.Copy(&p.stdout, terminal) //nolint:errcheck // ends with the process
	_, err = terminal.WriteString("echo logged$((1+1))\n")
	must(u, err)
	p.await("logged2")
	return p, terminal
}

func (u *user) wantBillFor(d time.Duration) {
	u.Helper()
	time.Sleep(d)
	if !u.billing() {
		u.Fatalf("the machine was switched off; the chat got %q", u.Chat.Texts())
	}
}

func TestALoginDoesNotKeepAnIdleMachineOnForEver(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--instance", "my-box", "--hold", "6s").says("ssh -p", "stops at")
	u.snipe(5, "ssh", "--", "sleep 2; pwd; exit 5").prints(u.myBox() + "/autodl-tmp\n")
	u.awaitNoBill()
}

func TestAShortJobDoesNotStopAMachineUnderAShell(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--instance", "my-box", "--name", "day")
	screen, terminal := u.logIn()
	u.snipe(0, "--instance", "my-box", "--hold", "3s", "--", "true").says("is kept on by", "stops at")
	u.snipe(0, "status").says("is kept on by")

	// Linux notes a terminal's input only every eight seconds. Silence alone would end in 12.
	for range 16 {
		_, err := terminal.WriteString("\n")
		must(t, err)
		u.wantBillFor(time.Second)
	}
	screen.await("has been idle for")
	u.awaitNoBill()
	if texts := strings.Join(u.Chat.Texts(), "\n"); !strings.Contains(texts, "To keep it on") {
		t.Errorf("the chat got %s", texts)
	}
}

func TestWorkThatALoginLeavesBehindKeepsAMachineOn(t *testing.T) {
	t.Parallel()
	const work = `while [ ! -e enough ]; do head -c 4000000 /dev/zero >/dev/null; sleep 0.1; done`
	for name, line := range map[string]string{
		"nohup": "nohup sh -c '" + work + "' >/dev/null 2>&1 &",
		"tmux":  "tmux -S tmux.socket -f /dev/null new -d '" + work + "; exec sh'",
	} {
		t.Run(name, func(t *testing.T) {
			need(t, name)
			u := sandboxUser(t)
			u.snipe(0, "--instance", "my-box", "--hold", "5s")
			u.snipe(0, "ssh", "--", line)
			u.wantBillFor(8 * time.Second)
			u.snipe(0, "status").says("is kept on by", "sh, which is")
			tree{"enough": ""}.Write(t, u.myBox()+"/autodl-tmp")
			u.awaitNoBill()
		})
	}
}

// chattyJob writes all the time, saves when it is told to, and then fails.
const chattyJob = `echo begun; until [ -e save ]; do echo tick; sleep 0.1; done; echo weights >out/last; echo saved; exit 7`

func TestAHealthyJobOutlivesEachOfTheAgentsProcesses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		verbs  []protocol.Verb
		signal syscall.Signal
	}{
		{"killed", []protocol.Verb{protocol.VerbRelay, protocol.VerbGuard, protocol.VerbRun, protocol.VerbRelay}, syscall.SIGKILL},
		{"frozen", []protocol.Verb{protocol.VerbRelay, protocol.VerbReap, protocol.VerbRun}, syscall.SIGSTOP},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := sandboxUser(t)
			p := u.start("--instance", "my-box", "--hold", "0", "--name", "exp", "--checkpoint", "out", "--store", "bucket", "--", chattyJob)
			p.await("begun")
			for _, verb := range c.verbs {
				count := map[bool]int{true: 2, false: 1}[verb == protocol.VerbGuard]
				u.hit(verb, count, c.signal)
				if verb == protocol.VerbRun {
					p.await("was replaced")
					time.Sleep(time.Second) // for the new runner to take the relay up
				}
				u.wantBillFor(2 * time.Second)
				ticks := len(p.stdout.String())
				if !eventually(func() bool { return len(p.stdout.String()) > ticks }) {
					t.Fatalf("no output after the %s was %s:\n%s", verb, c.name, &p.stderr)
				}
			}
			tree{"save": ""}.Write(t, u.myBox()+"/autodl-tmp")
			p.exits(7).says("saved: 1 file(s)", "is off")
			if out := p.stdout.String(); strings.Count(out, "begun") != 1 || !strings.HasSuffix(out, "saved\n") {
				t.Errorf("the job printed %s", out)
			}
		})
	}
}

func TestAJobThatEndsBetweenTwoRunnersKeepsItsStatusAndStopsItsMachine(t *testing.T) {
	u := sandboxUser(t)
	u.snipe(0, "--instance", "my-box", "--hold", "0", "--detach", "--checkpoint", "out", "--store", "cloud", "--", chattyJob)
	u.hit(protocol.VerbRun, 1, syscall.SIGKILL)
	tree{"save": ""}.Write(t, u.myBox()+"/autodl-tmp")
	u.awaitNoBill()
	u.snipe(0, "status").says("failed (7)")
}

func TestAnIdleMachineStopsAfterItsGuardIsKilledOrFrozen(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			u := sandboxUser(t)
			u.snipe(0, "--instance", "my-box", "--hold", "5s")
			u.hit(protocol.VerbGuard, 2, signal)
			u.awaitNoBill()
			if texts := strings.Join(u.Chat.Texts(), "\n"); !strings.Contains(texts, "Nobody used") {
				t.Errorf("the chat got %s", texts)
			}
		})
	}
}
