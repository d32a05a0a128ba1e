//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// cluster is a real Slurm on loopback. n1 serves the partitions that pre-empt each other.
type cluster struct{ conf string }

func startSlurm(t *testing.T) cluster {
	t.Helper()
	slurmctld, slurmd, munged, dir := need(t, "slurmctld"), need(t, "slurmd"), need(t, "munged"), t.TempDir()
	if os.Getuid() != 0 {
		lacking(t, "Slurm's daemons need root")
	}
	host, c := tool(t, "hostname", "-s"), cluster{dir + "/slurm.conf"}
	conf := fmt.Sprintf(`ClusterName=t
SlurmctldHost=HOST(127.0.0.1)
SlurmctldPort=%d
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=DIR/munge.sock
StateSaveLocation=DIR/state
SlurmdSpoolDir=DIR/spool-%%n
SlurmctldPidFile=DIR/ctld.pid
SlurmdPidFile=DIR/%%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
ReturnToService=2
KillWait=10
JobRequeue=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=low Nodes=n1 Default=YES PriorityTier=1 MaxTime=60
PartitionName=scav Nodes=n1 PriorityTier=1 PreemptMode=CANCEL GraceTime=1
PartitionName=high Nodes=n1 PriorityTier=9 PreemptMode=OFF
PartitionName=pair Nodes=n2,n3
PartitionName=lone Nodes=n2,n3 MaxNodes=1 MaxTime=3
PartitionName=broken Nodes=n3,n4
NodeName=n4 NodeHostname=HOST NodeAddr=127.0.0.1 Port=%d CPUs=8 Gres=gpu:rtx4090:4 State=DRAIN
`, freePort(t), freePort(t))
	nodes := []string{"n1", "n2", "n3"}
	for _, node := range nodes {
		conf += fmt.Sprintf("NodeName=%s NodeHostname=HOST NodeAddr=127.0.0.1 Port=%d CPUs=8 Gres=gpu:rtx4090:4\n", node, freePort(t))
	}
	tree{
		"slurm.conf": strings.NewReplacer("HOST", host, "DIR", dir).Replace(conf), "cgroup.conf": "CgroupPlugin=cgroup/v1\n",
		"gres.conf": "Name=gpu Type=rtx4090 File=" + dir + "/nvidia[0-3]\n",
	}.Write(t, dir)
	for i := range 4 {
		tool(t, "mknod", fmt.Sprint(dir, "/nvidia", i), "c", "1", "3")
	}
	tool(t, "mungekey", "-c", "-k", dir+"/munge.key")
	start := func(argv ...string) {
		_, err := serve(t, []string{"SLURM_CONF=" + c.conf}, argv...)
		must(t, err)
	}
	start(munged, "-F", "-f", "--key-file="+dir+"/munge.key", "--socket="+dir+"/munge.sock", "--pid-file="+dir+"/munge.pid", "--seed-file="+dir+"/munge.seed")
	eventually(func() bool { _, err := os.Stat(dir + "/munge.sock"); return err == nil })
	start(slurmctld, "-D")
	for _, node := range nodes {
		start(slurmd, "-D", "-N", node)
	}
	c.await(t, "idle 3", "sinfo -h -p low,pair -o '%t %D'")
	return c
}

func (c cluster) try(t *testing.T, line string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SLURM_CONF=" + c.conf}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (c cluster) run(t *testing.T, line string) string {
	t.Helper()
	out, err := c.try(t, line)
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, out)
	}
	return out
}

func (c cluster) await(t *testing.T, want, line string) {
	t.Helper()
	var got string
	if !eventually(func() bool { got, _ = c.try(t, line); return got == want }) {
		t.Fatalf("%s gives %q, want %q", line, got, want)
	}
}

// hurry spares a requeued job its wait of two minutes. A node refuses it in the very second in which it was ended there.
func (c cluster) hurry(t *testing.T, id string) {
	t.Helper()
	c.run(t, "scontrol update StartTime=now+2 JobId="+id)
}

func (c cluster) user(t *testing.T) *user {
	u := newUser(t)
	u.env = append(u.env, "SLURM_CONF="+c.conf, "SNIPE_GPU_READER=nvidia-smi", "SQUEUE_PARTITION=high")
	u.configure("hpc: {provider: slurm, poll: 300ms}")
	return u
}

// twoAttempts is a job that saves when it is told to end, and finishes when it is resumed.
var twoAttempts = []string{"--checkpoint", "out", "--", `echo "attempt $SNIPE_ATTEMPT in job $SLURM_JOB_ID."
	[ -z "$SNIPE_RESUME_FROM" ] || exec cat out/state
	trap 'echo saved >out/state; exit 0' TERM; echo ready; while :; do sleep 1 & wait; done`} // Slurm may signal the sleep first

func onHPC(args string, more ...string) []string {
	return append(strings.Fields("--on hpc "+args), more...)
}

// job returns the id of the first batch job that the process has named.
func (p *process) job() (id string) {
	p.await("submitted job ")
	_, rest, _ := strings.Cut(p.stderr.String(), "submitted job ")
	return strings.Fields(rest)[0]
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	c := startSlurm(t)
	const block = "sbatch --parsable -p high --gres=gpu:4 -o /dev/null --wrap 'sleep 600'"

	t.Run("the real time limit", func(t *testing.T) {
		if os.Getenv("SNIPE_TEST_EVERYTHING") == "" {
			t.Skip("Slurm's shortest limit is a minute; set SNIPE_TEST_EVERYTHING")
		}
		t.Parallel()
		c.user(t).snipe(0, onHPC("--queue pair --time 1m", twoAttempts...)...).says("time limit", "attempt 1", "attempt 2", "saved")
	})

	t.Run("on the other nodes", func(t *testing.T) {
		t.Parallel()
		u := c.user(t)
		u.snipe(0, onHPC("--queue pair --nodes 2 --gpus 2 --", `echo $PET_NNODES $PET_NPROC_PER_NODE $PET_MASTER_ADDR:$PET_MASTER_PORT >"rank$PET_NODE_RANK"`)...)
		if ranks := testfiles.Read(t, u.dir); len(ranks) != 2 || ranks["rank0"] != ranks["rank1"] || !strings.HasPrefix(ranks["rank0"], "2 2 ") {
			t.Errorf("ranks: %q", ranks)
		}

		tree{"own.sh": "#!/bin/bash\r\n#SBATCH -p pair\r\n#SBATCH --gres=gpu:3\r\n#SBATCH -o missing/x\r\necho $SLURM_JOB_PARTITION $NUM_GPUS $1\r\nexit 3\r\n"}.Write(t, u.dir)
		own := u.snipe(3, onHPC("--script own.sh -- word")...)
		own.prints("pair 3 word\n")
		c.await(t, "FAILED", "squeue -h -t all -o %T -j "+own.job())

		for _, args := range []string{"--gpus 9", "--queue nowhere", "--type A100", "--time 2h"} {
			u.snipe(2, onHPC(args+" -- true")...).says("will not take the job")
		}
		u.snipe(2, onHPC("--directive=--time=120 -- true")...).says("pending for ever (Partition")

		u.snipe(2, onHPC("--queue lone --nodes 2 -- true")...).says("will not take the job")

		// The reply to the first submission is lost.
		bin := tree{"sbatch": "#!/bin/sh\n" + need(t, "sbatch") + ` "$@" >/dev/null; case $1 in --parsable) echo >>submissions; echo 'Socket timed out' >&2; exit 1;; esac`}.Write(t, t.TempDir())
		u.env = append(u.env, "PATH="+bin+":"+os.Getenv("PATH"))
		u.snipe(0, onHPC("--queue pair -- echo once")...).says("no clear answer").prints("once\n")
		if got := testfiles.Read(t, u.dir)["submissions"]; got != "\n" {
			t.Errorf("%d submissions", len(got))
		}
	})

	t.Run("with limits from elsewhere", func(t *testing.T) {
		t.Parallel()
		// Slurm sends a warning that is already due at its next check, every 30 seconds. The agent's spec shows it at once.
		const report = `squeue -h -p $SLURM_JOB_PARTITION -j $SLURM_JOB_ID -o '%P %l' && grep -oh '"warning":[0-9]*' ~/.snipe/attempts/$SNIPE_RUN-*/spec.json`
		want := func(job string, warning time.Duration) string {
			return fmt.Sprintf("%s\n\"warning\":%d\n", job, warning)
		}
		u := c.user(t)
		tree{"own.sh": "#!/bin/sh\n#SBATCH -p pair\n#SBATCH --time=4:00\n" + report}.Write(t, u.dir)
		u.snipe(0, onHPC("--queue lone --", report)...).prints(want("lone 3:00", 45*time.Second))
		u.env = append(u.env, "SBATCH_PARTITION=lone", "SBATCH_TIMELIMIT=2", "SBATCH_ARRAY_INX=1-2")
		u.snipe(0, onHPC("--script own.sh")...).prints(want("pair 4:00", time.Minute))
		u.snipe(0, onHPC("--queue pair --time 1h --", report)...).prints(want("pair 1:00:00", 4*time.Minute))
	})

	t.Run("a sweep", func(t *testing.T) {
		t.Parallel()
		c.user(t).sweeps("--on hpc --queue pair --machines 2")
	})

	t.Run("with a drained node", func(t *testing.T) {
		t.Parallel()
		u := c.user(t)
		u.snipe(2, onHPC("--queue broken --nodes 3 -- true")...).says("pending for ever (Partition")
		u.snipe(2, onHPC("--queue broken --gpus 9 -- true")...).says("will not take the job")
		p := u.start(onHPC("--queue broken --nodes 2 -- true")...)
		p.await("DRAINED")
		must(t, p.Process.Signal(os.Interrupt))
		p.exits(130)
	})

	t.Run("with a MIG slice", func(t *testing.T) {
		t.Parallel()
		u, card := c.user(t), newCards(t)
		tree{"gpus": "0, GPU-0, 81559, 59, 81000, [N/A], 31, 70, Default, 0, 0x0, Enabled, No, None, NVIDIA H100\n"}.Write(t, card.dir)
		u.env = append(u.env, card.env()...)
		if p := u.snipe(0, onHPC("--queue pair -- true")...).says("H100"); strings.Contains(p.stderr.String(), "MIG slices") {
			t.Errorf("a warning of a faulty card:\n%s", &p.stderr)
		}
	})

	t.Run("where requeueing is forbidden", func(t *testing.T) {
		t.Parallel()
		u := newUser(t).withSandbox(sandbox.Options{Market: quickMarket()})
		u.editConfig("accounts:\n", "accounts:\n  hpc: {provider: slurm, poll: 300ms}\n")
		u.env = append(u.env, "SLURM_CONF="+c.conf, "SNIPE_GPU_READER=nvidia-smi")
		id := u.snipe(0, onHPC("--queue pair --detach", twoAttempts...)...).job()
		u.start("logs", "-f").await("ready")
		c.run(t, "scontrol update Requeue=0 JobId="+id+" && scancel --signal=USR1 --batch "+id)
		if !eventually(func() bool { return strings.Contains(fmt.Sprint(u.Chat.Texts()), "refused to requeue") }) {
			t.Errorf("chat: %q", u.Chat.Texts())
		}
		u.snipe(0, "resume").says("attempt 2", "saved")
	})

	t.Run("on the contested node", func(t *testing.T) {
		t.Parallel()
		rival, u := c.run(t, block), c.user(t)
		p := u.start(onHPC("--type 4090 --gpus 2 --", "echo $CUDA_VISIBLE_DEVICES; sleep 600")...)
		p.await("is pending (")
		must(t, p.Process.Signal(os.Interrupt))
		c.await(t, "CANCELLED", "squeue -h -t all -o %T -j "+p.exits(130).job())
		c.run(t, "scancel "+rival)

		for _, preemption := range []struct {
			queue       string
			submissions int
		}{{"low", 1}, {"scav", 2}} {
			p = c.user(t).start(onHPC("--queue "+preemption.queue, twoAttempts...)...)
			p.await("ready")
			rival = c.run(t, block)
			p.await("cut short")
			if c.run(t, "scancel "+rival); preemption.submissions == 1 {
				p.await("pending (BeginTime)")
				c.hurry(t, p.job())
			}
			if n := strings.Count(p.exits(0).says("attempt 1", "attempt 2", "saved").stderr.String(), "submitted job"); n != preemption.submissions {
				t.Errorf("%s: %d submissions", preemption.queue, n)
			}
		}

		// With nobody attached, the agent puts its job back in the queue at the limit.
		u = c.user(t)
		id := u.snipe(0, onHPC("--detach", twoAttempts...)...).job()
		logs := u.start("logs", "-f")
		logs.await("ready")
		c.run(t, "scancel --signal=USR1 --batch "+id)
		c.await(t, "PENDING", "squeue -h -o %T -j "+id)
		c.hurry(t, id)
		logs.exits(0).says("attempt 2 in job "+id, "saved")
		u.snipe(0, "status").says("succeeded")

		p = c.user(t).start(onHPC("", twoAttempts...)...)
		p.await("ready")
		c.run(t, "scancel "+p.job())
		p.exits(130).says("not submitted again")

		u = c.user(t)
		p = u.start(onHPC("", twoAttempts...)...)
		p.await("ready")
		u.snipe(0, "stop")
		p.exits(130)
		c.await(t, "", "squeue -h -p low")
	})
}
