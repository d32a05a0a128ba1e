package agent

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Job is the user's command, ready to run.
type Job struct {
	Dir     string
	Command []string
	Setup   string
	Shell   Shell
	// Defaults are variables that the login's profile may override; Env overrides the profile.
	Defaults, Env []string
	Log           *os.File
	// Prefix is a shell line that the command is given to as arguments.
	Prefix string
	// Container is set if Command starts a Docker container.
	Container *container
	// Terminate, if set, asks the job to end in place of a SIGTERM to its processes. Grace is how long it gets.
	Terminate func() error
	Grace     time.Duration
	// Started is called after the setup, and returns before the command begins.
	Started func()
	// Watch, if set, runs from then on, until its context ends with the job.
	Watch func(context.Context, *proc.Tree)
	// Notice tells the terminal, and Alert the chat too.
	Notice, Alert func(*msg.Message)
	// CardsBusy reports whether one of the job's cards is working.
	CardsBusy func(context.Context) bool
}

const (
	// stopGrace lets a job that is told to stop save its state.
	stopGrace = 30 * time.Second
	// leftoverGrace is for the helpers that a finished job leaves.
	leftoverGrace = 3 * time.Second
)

// console is what a job's streams and signals are connected to.
type console interface {
	// attach connects a command that is about to start, with its output going to the log at least.
	attach(cmd *exec.Cmd, log *os.File) (tees, error)
	// begin is given the job's processes. The channel has word once the user has sent them a signal.
	begin(*proc.Tree) (interrupts <-chan struct{})
	// end returns errSignalled if the user did.
	end() error
}

// detached is the console of a job in a session of its own, which has only its log.
type detached struct{}

func (detached) attach(cmd *exec.Cmd, log *os.File) (tees, error) {
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, proc.NewSession()
	return nil, nil
}

func (detached) begin(*proc.Tree) <-chan struct{} { return nil }

func (detached) end() error { return nil }

// running is a job whose shell has been started.
type running struct {
	Job
	cmd     *exec.Cmd
	tree    *proc.Tree
	streams tees
	// ready has word when the setup is done, and a line on proceed lets the shell go on.
	ready   chan struct{}
	proceed *os.File
	// exited is closed when the shell, or the program that replaced it, has ended.
	exited chan struct{}
	// services are the processes that the setup left running.
	services []proc.Process
	began    bool
}

// runJob runs a job's setup and command, and waits for the work that the command leaves running.
// If there was any, it returns errStatusUnknown with the command's status.
func runJob(ctx context.Context, job Job, console console) (int, error) {
	r, err := startShell(ctx, job, console)
	if err != nil {
		return 0, err
	}
	defer r.streams.close()
	defer r.proceed.Close()
	interrupts := console.begin(r.tree)

	var watchers sync.WaitGroup
	defer watchers.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	started := func() {
		r.startCommand()
		if job.Watch != nil {
			watchers.Go(func() { job.Watch(watching, r.tree) })
		}
	}

	status, left := r.awaitCommand(ctx, started)
	if r.began && ctx.Err() == nil {
		err = r.awaitBackground(ctx, status, left, interrupts)
	}
	if ctx.Err() != nil || errors.Is(err, errSignalled) {
		r.stop()
	} else {
		r.tree.End(leftoverGrace)
	}
	<-r.exited
	if left == nil {
		status = proc.ExitStatus(r.cmd.ProcessState)
	} else if errors.Is(err, errSignalled) {
		status = cmp.Or(status, msg.StatusInterrupted) // the command's success was not the job's
	}
	return status, cmp.Or(console.end(), err)
}

func startShell(ctx context.Context, job Job, console console) (*running, error) {
	setupDone, setupDoneW, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer setupDoneW.Close()
	proceedR, proceed, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, setupDone.Close())
	}
	defer proceedR.Close()

	// The script holds the user's variables, so it travels in the environment: arguments are public.
	mark := proc.NewMark()
	env := slices.Concat(job.Shell.Env, []string{mark.Tag(), mark.Window(), "SNIPE_SCRIPT=" + job.script(mark)})
	cmd := profile.Command(context.WithoutCancel(ctx), `eval "$SNIPE_SCRIPT"`, env)
	cmd.ExtraFiles = []*os.File{8 - 3: setupDoneW, 9 - 3: proceedR}
	streams, err := console.attach(cmd, job.Log)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		streams.close()
		return nil, errors.Join(err, setupDone.Close(), proceed.Close())
	}

	// In the foreground the shell leads no group, so no process has that group id.
	pid := cmd.Process.Pid
	r := &running{
		Job: job, cmd: cmd, tree: &proc.Tree{Mark: mark, Root: pid, Group: pid}, streams: streams,
		ready: make(chan struct{}, 1), proceed: proceed, exited: make(chan struct{}),
	}
	mark.Stamp(pid)
	r.letProceed()
	go func() {
		defer setupDone.Close()
		n, _ := setupDone.Read(make([]byte, 1)) // a setup that fails writes nothing
		if n > 0 {
			nudge(r.ready)
		}
	}()
	go func() {
		_ = cmd.Wait() // the status says it all
		close(r.exited)
	}()
	return r, nil
}

func (r *running) letProceed() {
	_, _ = r.proceed.WriteString("\n") // if the shell is gone, its exit is noticed
}

func (r *running) startCommand() {
	if r.Setup != "" {
		r.streams.flush()
		r.services = slices.DeleteFunc(r.tree.Processes(), func(p proc.Process) bool { return p.PID == r.cmd.Process.Pid })
	}
	r.Started()
	r.began = true
	r.letProceed()
}

// awaitCommand waits until the command has ended, and returns what it has left. It returns nil if the context ends first.
func (r *running) awaitCommand(ctx context.Context, started func()) (status int, left leftovers) {
	var containerPolls <-chan time.Time
	if r.Container != nil {
		containerPolls = time.Tick(250 * time.Millisecond)
	}
	for exited := false; ; {
		select {
		case <-ctx.Done():
			return 0, nil
		case <-r.ready:
			started()
		case <-containerPolls:
		case <-r.exited:
			exited = true
		}
		if r.Container != nil {
			status, lingers := r.Container.lingers()
			if lingers {
				return status, &containerLeftovers{tree: r.Container.tree, clientExited: r.exited}
			}
		}
		if exited {
			return proc.ExitStatus(r.cmd.ProcessState), &treeLeftovers{tree: r.tree, atExit: r.tree.RootExited()}
		}
	}
}

// stop ends the job, and gives it time to save its state.
func (r *running) stop() {
	grace := cmp.Or(r.Grace, stopGrace)
	if r.Terminate != nil && r.Terminate() == nil {
		r.tree.Await(grace)
		grace = leftoverGrace
	}
	r.tree.End(grace)
}
