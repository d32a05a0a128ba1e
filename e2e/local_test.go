//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// cards is a folder with a stand-in nvidia-smi, whose cards a test sets.
type cards struct {
	t   testing.TB
	dir string
}

func newCards(t testing.TB, usedMiB ...int) cards {
	c := cards{t, t.TempDir()}
	tree{"apps": "", "nvidia-smi": `#!/bin/sh
case $1 in --query-compute-apps=*) table=apps;; *) table=gpus;; esac
while read -r line; do echo "$line"; done <"${0%/*}/$table"`}.Write(t, c.dir)
	c.set(usedMiB...)
	return c
}

func (c cards) set(usedMiB ...int) {
	var table strings.Builder
	for i, used := range usedMiB {
		fmt.Fprintf(&table, "%d, GPU-%[1]d, 24564, %d, %d, 0, 31, 20.1, Default, [N/A], 0x0, [N/A], [N/A], None, NVIDIA GeForce RTX 4090\n", i, used, 24100-used)
	}
	tree{"new": table.String()}.Write(c.t, c.dir)
	must(c.t, os.Rename(c.dir+"/new", c.dir+"/gpus"))
}

func (c cards) env() []string {
	return []string{"PATH=" + c.dir + ":" + os.Getenv("PATH"), "SNIPE_GPU_READER=nvidia-smi"}
}

// labUser works on a shared server whose cards have that much memory in use.
func labUser(t *testing.T, usedMiB ...int) (*user, cards) {
	t.Parallel()
	u, c := newUser(t), newCards(t, usedMiB...)
	u.env = append(u.env, c.env()...)
	return u, c
}

func local(args ...string) []string {
	return append([]string{"--on", "local", "--settle", "0"}, args...)
}

func TestALocalJobIsLikeAnyCommand(t *testing.T) {
	u, c := labUser(t, 20000, 20000, 0, 0, 20000)
	u.env = append(u.env, "MINE=kept")
	u.snipe(2, local("--gpus", "10", "--", "true")...).says("only 5 here")

	p := u.command(local("--gpus", "3-", "--", `read -r line; echo $line $MINE $NUM_GPUS $CUDA_VISIBLE_DEVICES "$PWD"; echo oops >&2; exit 9`)...)
	p.Stdin = strings.NewReader("typed\n")
	must(t, p.Start())
	p.await("2 of 3 card(s) idle")
	c.set(0, 20000, 0, 0, 500)
	p.exits(9).says("oops").prints("typed kept 4 0,2,3,4 " + u.dir + "\n")
	u.snipe(0, "logs").says("oops")
	u.snipe(0, "status").says("failed (9)")
}

func TestSignalsReachALocalJob(t *testing.T) {
	u, _ := labUser(t, 0)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		p := u.command(local("--", "perl", "-e", `$SIG{$_} = sub { exit 42 } for qw(INT TERM HUP); print "ready\n"; close STDOUT; sleep 600`)...)
		p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		must(t, p.Start())
		p.await("ready\n")
		must(t, p.Process.Signal(signal))
		p.exits(42)
	}

	// On a terminal the job has one too, and Ctrl-C reaches it once.
	p := u.command(local("--", "perl", "-e", `$SIG{INT} = sub { $n++ }; print "ready ", -t STDIN && -t STDOUT, "\n"; sleep 600; select undef, undef, undef, 0.5; exit 10 + $n`)...)
	p.Stdout, p.Stderr = nil, nil
	terminal, err := pty.Start(p.Cmd)
	must(t, err)
	defer terminal.Close()
	go io.Copy(&p.stdout, terminal) //nolint:errcheck // ends with the process
	p.await("ready 1\r\n")
	_, err = terminal.WriteString("\x03")
	must(t, err)
	p.exits(11)
}

func TestAReservationOutlastsASlowStartButNotItsHolder(t *testing.T) {
	u, c := labUser(t, 0, 9000)
	tree{"apps": fmt.Sprintf("GPU-1, %d, 8990\n", os.Getpid())}.Write(t, c.dir)
	first := u.command(local("--name", "slow", "--", "echo one; cat")...)
	hold, err := first.StdinPipe()
	must(t, err)
	defer hold.Close()
	must(t, first.Start())
	first.await("one\n")
	second := u.start(local("--name", "next", "--", "echo two")...)
	second.await("0 of 1 card(s) idle")

	u.snipe(0, "gpus").says("0/24564", "claimed: slow", "9000/24564", "busy", "e2e.test", "Waiting 1:", "(next)")
	var hosts []struct {
		Cards []struct {
			Index int
			Free  int `json:"memory_free_mib"`
			Idle  bool
			Owner string
		}
	}
	must(t, json.Unmarshal([]byte(u.snipe(0, "gpus", "--json", "--min-free", "10G").stdout.String()), &hosts))
	if got := hosts[0].Cards; got[0].Idle || !got[1].Idle || got[1].Free != 15100 || got[1].Owner == "" {
		t.Errorf("cards: %+v", got)
	}

	must(t, first.Process.Kill())
	second.exits(0).prints("two\n")
	u.snipe(0, "status", "slow").says("failed")
}

func TestPickHoldsCardsForItsCaller(t *testing.T) {
	u, _ := labUser(t, 20000, 0, 0)
	caller := u.command()
	caller.Path, caller.Args = "/bin/sh", []string{"sh", "-c", `echo $("$0" gpus pick --settle 0 2>/dev/null | cat) && "$0" gpus pick --settle 0 && sleep 1 && echo held; cat`, binary}
	hold, err := caller.StdinPipe()
	must(t, err)
	must(t, caller.Start())
	caller.await("1\n2\nheld\n")
	u.snipe(124, "gpus", "pick", "--settle", "0", "--max-retries", "1").prints("")
	u.snipe(0, "usage", "--json").says(`"gpu_hours": 0.00`)

	must(t, hold.Close())
	caller.exits(0)
	u.snipe(0, "gpus", "pick", "--settle", "0", "--gpus", "1-").prints("1,2\n")
}

func TestTheCallersVisibleCardsAreKeptTo(t *testing.T) {
	u, _ := labUser(t, 0, 0, 0, 0)
	u.env = append(u.env, "CUDA_VISIBLE_DEVICES=3,2")
	u.snipe(0, local("--gpus", "1-", "--", "echo $CUDA_VISIBLE_DEVICES")...).prints("3,2\n")
	u.snipe(2, local("--gpus", "3", "--", "true")...).says(`CUDA_VISIBLE_DEVICES="3,2" leaves 2`)

	// The card that pick has handed out is reserved, so the next choice is among those that were visible before.
	u.program = []string{"/bin/sh", "-c", `CUDA_VISIBLE_DEVICES=$("$0" gpus pick --settle 0) && echo $CUDA_VISIBLE_DEVICES && "$0" "$@"; exit`, binary}
	u.snipe(0, local("--max-retries", "3", "--", "echo $CUDA_VISIBLE_DEVICES")...).prints("3\n2\n")
}

func TestASharedCardShowsAllItsUsers(t *testing.T) {
	u, c := labUser(t, 9000)
	tree{"apps": fmt.Sprintf("GPU-0, %d, 8000, e2e.test\nGPU-0, 5000000, 990, hidden-job\n", os.Getpid())}.Write(t, c.dir)
	u.snipe(0, "gpus").says("busy", "e2e.test", "\n", "?", "hidden-job")
}

func TestUsersShareOneQueue(t *testing.T) {
	if os.Getuid() != 0 {
		lacking(t, "acting as two users needs root")
	}
	t.Parallel()
	shared, err := os.MkdirTemp("", "snipe-users-") //nolint:usetesting // other users cannot enter a test's own folder
	must(t, err)
	defer os.RemoveAll(shared)
	c := newCards(t, 0, 0)
	must(t, os.CopyFS(shared, os.DirFS(c.dir)))
	c.dir = shared
	tool(t, "cp", binary, shared)
	tool(t, "chmod", "1777", shared)
	tree{"policy.yaml": "cards_per_user: 1"}.Write(t, shared)
	as := func(uid uint32, job string) *process {
		u := newUser(t)
		u.dir, u.env = shared, append(c.env(), fmt.Sprintf("HOME=%s/%d", shared, uid), "SNIPE_QUEUE="+shared+"/queue", "SNIPE_POLICY="+shared+"/policy.yaml")
		p := u.command(local("--", job)...)
		p.Path, p.SysProcAttr = filepath.Join(shared, "snipe"), &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		must(t, p.Start())
		return p
	}
	const wait = "echo got $CUDA_VISIBLE_DEVICES; until [ -e done ]; do sleep 0.05; done"
	first := as(60001, wait)
	first.await("got 0")
	overQuota := as(60001, "echo got")
	overQuota.await("0 of 1")
	as(60002, "echo got $CUDA_VISIBLE_DEVICES").exits(0).prints("got 1\n")
	tree{"done": ""}.Write(t, shared)
	first.exits(0)
	overQuota.exits(0)
}

func TestADetachedLocalJob(t *testing.T) {
	u, c := labUser(t, 20000)
	u.snipe(0, local("--detach", "--", "echo begun; sleep 600")...)
	u.snipe(0, "status").says("queued")
	c.set(0)
	logs := u.start("logs", "-f")
	logs.await("begun\n")
	u.snipe(0, "stop").says("Job stopped")
	logs.exits(130)
}

func TestAContainerGetsJustItsCards(t *testing.T) {
	u, c := labUser(t, 20000, 0, 0)
	const runtime = "#!/bin/sh\nprintf '%s ' \"${0##*/}\" \"$@\" \"$CUDA_VISIBLE_DEVICES\" >>calls"
	tree{"docker": runtime, "apptainer": runtime}.Write(t, c.dir)
	u.snipe(0, local("--gpus", "2", "--container", "torch:2", "--env", "KEY=secret", "--", "python", "a b")...)
	u.snipe(0, local("--container", "x.sif", "--setup", "s", "--", "a; b")...)

	calls, err := os.ReadFile(u.dir + "/calls")
	must(t, err)
	p := &process{t: t, Cmd: &exec.Cmd{Args: []string{"", "calls"}}}
	p.stdout.data = calls
	p.says(`--gpus "device=GPU-1,GPU-2" --env CUDA_VISIBLE_DEVICES=0,1`, "--volume "+u.dir, "--env KEY torch:2 sh -c", "python a b", "docker rm -f snipe-",
		"apptainer exec --nv", "x.sif sh -c", " s sh -c a; b 1 ")
}

func TestALocalJobSpeaksAfterItIsAnnounced(t *testing.T) {
	u, _ := labUser(t, 0)
	p := u.command(local("--setup", "echo from-setup", "--", "echo from-job")...)
	p.Stderr = p.Stdout
	must(t, p.Start())
	p.exits(0)
	if order := regexp.MustCompile(`(?s)Got 1.*from-setup.*Job started.*from-job`); !order.MatchString(p.stdout.String()) {
		t.Errorf("out of order:\n%s", p.stdout.String())
	}
}
