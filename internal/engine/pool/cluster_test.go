package pool

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/helper"
	agenthost "github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
	"github.com/gpu-snipe/snipe/provider"
)

// cluster is a login node and a batch scheduler that behaves as Slurm does. Its nodes share the home folder.
type cluster struct {
	w     *world
	login agenthost.System
	// pending is how long a job waits for its turn, and forgets how long one is known after its end.
	pending, forgets time.Duration

	mu sync.Mutex
	// losses is what becomes of the next calls to the scheduler.
	losses []loss
	jobs   []*batchJob
}

type loss int

const (
	nothingLost loss = iota
	requestLost
	replyLost
	// requestLate takes effect some minutes after its caller has given up.
	requestLate
)

type batchJob struct {
	provider.Job
	submission
	ended time.Time
	// turn is nil unless it runs.
	turn *batchTurn
}

// batchTurn is one stretch of a job on a node.
type batchTurn struct {
	terminate, kill context.CancelFunc
	// becomes is the job's state once its agent has exited, if the scheduler has ended the turn.
	becomes provider.JobState
}

// killWait is the time between SIGTERM and SIGKILL.
const killWait = 30 * time.Second

// withCluster adds the account hpc.
func (w *world) withCluster() *cluster {
	power, powerOff := context.WithCancel(context.Background())
	w.closers = append(w.closers, powerOff)
	home := filepath.Join(w.dir, "login")
	w.must(os.Mkdir(home, 0o700))
	c := &cluster{w: w, pending: 20 * time.Second, forgets: 5 * time.Minute}
	c.login = agenthost.System{
		Power: power, Home: home, Hostname: "login", Self: filepath.Join(home, protocol.BinDir, "agent"), Now: clock.System, Transport: w.machines.Transport,
		Getenv: func(string) string { return "" },
		Lab: lab.Machine{Read: func(context.Context, bool) (gpu.Reading, error) {
			return sandbox.MachineSpec{GPUs: 1, MemoryMiB: 24576}.Reading(), nil
		}},
	}
	w.env.Reach = func(context.Context, account.SharedAccount, func(sent, total int64)) (agent.Link, error) {
		return c, nil
	}
	w.reconfigure("accounts:\n", "accounts:\n  hpc: {provider: "+schedulerDriver.Name+", host: login}\n")
	return c
}

func (*cluster) Close() error { return nil }

// Call is the link to the login node, where the only shell lines are the scheduler's commands.
func (c *cluster) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	if protocol.Verb(args[0]) != protocol.VerbExec {
		return agent.Local{System: c.login}.Call(ctx, args, stdin, stdout)
	}
	var line protocol.Line
	var call schedulerCall
	c.w.must(json.NewDecoder(stdin).Decode(&line))
	c.w.must(json.Unmarshal([]byte(line.Stdin), &call))
	switch c.nextLoss() {
	case nothingLost:
		reply, _ := json.Marshal(c.serve(call))
		return json.NewEncoder(stdout).Encode(provider.Output{Stdout: string(reply)})
	case replyLost:
		c.serve(call)
	case requestLate:
		time.AfterFunc(3*time.Minute, func() { c.serve(call) })
	case requestLost:
	}
	return simulated.ErrHungUp
}

// stopLosing lets every further call through.
func (c *cluster) stopLosing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.losses = nil
}

func (c *cluster) nextLoss() (next loss) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.losses) > 0 {
		next, c.losses = c.losses[0], c.losses[1:]
	}
	return next
}

// serve returns a job without an id if it knows of none.
func (c *cluster) serve(call schedulerCall) provider.Job {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call.Submit != nil {
		j := &batchJob{Job: provider.Job{ID: strconv.Itoa(100 + len(c.jobs))}, submission: *call.Submit}
		c.jobs = append(c.jobs, j)
		c.become(j, provider.JobPending)
		return j.Job
	}
	for _, j := range slices.Backward(c.jobs) {
		meant := j.ID == call.ID || call.ID == "" && j.Name == call.Name
		if !meant || j.State.Over() && time.Since(j.ended) > c.forgets {
			continue
		}
		if call.Cancel {
			c.end(j, provider.JobCancelled, killWait)
		}
		return j.Job
	}
	return provider.Job{}
}

// become, start and end need c.mu held.
func (c *cluster) become(j *batchJob, state provider.JobState) {
	j.State, j.Status, j.turn, j.ended = state, string(state), nil, time.Now()
	if state == provider.JobPending {
		c.after(c.pending, func() {
			if j.State == provider.JobPending {
				c.start(j)
			}
		})
	}
}

func (c *cluster) after(d time.Duration, do func()) {
	time.AfterFunc(d, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		do()
	})
}

func (c *cluster) start(j *batchJob) {
	node, warned := c.login, make(chan os.Signal, 1)
	power, kill := context.WithCancel(node.Power)
	ctx, terminate := context.WithCancel(power)
	turn := &batchTurn{terminate: terminate, kill: kill}
	j.State, j.Status, j.turn = provider.JobRunning, string(provider.JobRunning), turn
	endTurn := func(becomes provider.JobState) {
		if j.turn == turn {
			c.end(j, becomes, killWait)
		}
	}
	node.Power, node.Hostname, node.Warned, node.RunJob = power, "node", warned, c.w.machines.RunJob
	node.Getenv = func(name string) string { return map[string]string{"CUDA_VISIBLE_DEVICES": "0"}[name] }
	node.Shell = func(context.Context, string) error { // its only hook requeues
		c.mu.Lock()
		defer c.mu.Unlock()
		endTurn(provider.JobPending)
		return nil
	}
	if j.Time > 0 {
		c.after(j.Time-j.Warning, func() { warned <- syscall.SIGTERM })
		c.after(j.Time, func() { endTurn(provider.JobEvicted) })
	}
	c.w.machines.Go(func() {
		defer kill()
		err := helper.Main(ctx, node, j.Command[2:], nil, io.Discard, io.Discard)
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case turn.becomes != "":
			c.become(j, turn.becomes)
		case err != nil:
			c.become(j, provider.JobFailed)
		default:
			c.become(j, provider.JobEnded)
		}
	})
}

func (c *cluster) end(j *batchJob, becomes provider.JobState, grace time.Duration) {
	switch turn := j.turn; {
	case turn != nil:
		if turn.becomes != provider.JobCancelled {
			turn.becomes = becomes
		}
		if grace == 0 {
			turn.kill()
		}
		turn.terminate()
		time.AfterFunc(grace, turn.kill)
	case j.State == provider.JobPending && becomes == provider.JobCancelled:
		c.become(j, becomes)
	}
}

func (c *cluster) endAll(becomes provider.JobState, grace time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.jobs {
		c.end(j, becomes, grace)
	}
}

func evictedOrRequeued(requeues bool) provider.JobState {
	if requeues {
		return provider.JobPending
	}
	return provider.JobEvicted
}

func (c *cluster) preempt(requeues bool)   { c.endAll(evictedOrRequeued(requeues), killWait) }
func (c *cluster) failNodes(requeues bool) { c.endAll(evictedOrRequeued(requeues), 0) }
func (c *cluster) cancelAll()              { c.endAll(provider.JobCancelled, killWait) }

// unfinished returns the ids of the jobs that are pending or running.
func (c *cluster) unfinished() (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.jobs {
		if !j.State.Over() {
			ids = append(ids, j.ID)
		}
	}
	return ids
}

// schedulerDriver speaks to a cluster through the login node, as a real driver does, so that its calls share the connection's fate.
var schedulerDriver = provider.Driver{Name: "batch", OpenScheduler: func(run provider.Runner) provider.Scheduler { return scheduler{run} }}

type scheduler struct{ run provider.Runner }

type schedulerCall struct {
	Submit   *submission
	ID, Name string
	Cancel   bool
}

type submission struct {
	Name          string
	Command       []string
	Time, Warning time.Duration
}

func (s scheduler) call(ctx context.Context, call schedulerCall, unanswered error) (job provider.Job, err error) {
	request, _ := json.Marshal(call)
	out, err := s.run(ctx, "scheduler", string(request))
	if err != nil {
		return job, provider.Errorf(unanswered, "%v", err)
	}
	if json.Unmarshal([]byte(out.Stdout), &job) != nil || job.ID == "" {
		return job, provider.ErrNotFound
	}
	return job, nil
}

func (s scheduler) Submit(ctx context.Context, b provider.Batch) (string, error) {
	job, err := s.call(ctx, schedulerCall{Submit: &submission{b.Name, b.Command, b.Time, b.Warning}}, provider.ErrOutcomeUnknown)
	return job.ID, err
}

func (s scheduler) Job(ctx context.Context, id, name string) (provider.Job, error) {
	return s.call(ctx, schedulerCall{ID: id, Name: name}, provider.ErrUnavailable)
}

func (s scheduler) Cancel(ctx context.Context, id string) error {
	_, err := s.call(ctx, schedulerCall{ID: id, Cancel: true}, provider.ErrUnavailable)
	return err
}

func (scheduler) Check(context.Context, provider.Batch) error { return nil }
func (scheduler) Directives(string) []string                  { return nil }
func (scheduler) Hooks(provider.Batch) provider.Hooks {
	return provider.Hooks{Requeue: "requeue", Warns: true}
}
