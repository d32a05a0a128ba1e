package jobshell

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/background"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/reaper"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Job is the user's command, ready to run.
type Job struct {
	// Folder is the attempt's.
	Folder  protocol.Folder
	Dir     string
	Command []string
	Setup   string
	Shell   Shell
	// Defaults are variables that the login's profile may override; Env overrides the profile.
	Defaults, Env []string
	// Log takes the job's output. It is set to the relay's pipe.
	Log *os.File
	// Prefix is a shell line that the command is given to as arguments.
	Prefix string
	// Container is set if Command starts a Docker container.
	Container *Container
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
	// StopGrace lets a job that is told to stop save its state.
	StopGrace = 30 * time.Second
	// leftoverGrace is for the helpers that a finished job leaves.
	leftoverGrace = 3 * time.Second
)

// ErrStatusUnknown comes with the status of a command that left work running, which is not known to have succeeded.
var ErrStatusUnknown = errors.New("the exit status of the job's background work is unknown")

// Run runs a job in a session of its own, and the work that it leaves running. self is this executable.
func Run(ctx context.Context, self string, job Job) (int, error) {
	return runRelayed(ctx, self, job, detached{})
}

// console is what a job's streams and signals are connected to.
type console interface {
	// attach connects a command that is about to start, with its output going to the log at least.
	attach(cmd *exec.Cmd, log *os.File) (tees, error)
	// begin is given the job's processes. The channel is nudged once the user has sent them a signal.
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
	reaper  *reaper.Reaper
	tree    *proc.Tree
	streams tees
	// ready is nudged when the setup is done, and a line on proceed lets the shell go on.
	ready   chan struct{}
	proceed *os.File
	// services are the processes that the setup left running.
	services []proc.Process
	tally    background.Tally
	began    bool
	// viewerEnded is set once snipe has ended a `tail -f` or the like that the command was waiting for.
	viewerEnded bool
}

// runJob runs a job's setup and command, and waits for the work that the command leaves running.
// If some of that is not known to have succeeded, it returns errStatusUnknown with the command's status. self is this executable.
func runJob(ctx context.Context, self string, job Job, console console) (int, error) {
	r, err := startShell(ctx, self, job, console)
	if err != nil {
		return 0, err
	}
	return r.seeThrough(ctx, console)
}

// seeThrough waits for a job whose shell has been started.
func (r *running) seeThrough(ctx context.Context, console console) (_ int, err error) {
	defer r.streams.close()
	defer r.proceed.Close()
	defer r.reaper.Close()
	interrupts := console.begin(r.tree)

	var watchers sync.WaitGroup
	defer watchers.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	started := func() {
		r.startCommand()
		if r.Watch != nil {
			watchers.Go(func() { r.Watch(watching, r.tree) })
		}
	}
	// Keep thawing the reaper even after ctx ends, because it is waited for after a stop too.
	defer keepRunning(func() bool { return thaw(r.reaper.PID) })()

	status, left := r.awaitCommand(ctx, started)
	if r.began && ctx.Err() == nil {
		status, err = r.awaitBackground(ctx, status, left, interrupts)
	}
	if ctx.Err() != nil || errors.Is(err, ErrSignalled) {
		r.stop()
	} else {
		r.tree.End(leftoverGrace)
	}
	command := r.reaper.Command()
	if left == nil {
		status = command.Status
	} else if errors.Is(err, ErrSignalled) {
		status = cmp.Or(status, msg.StatusInterrupted) // the command succeeded, but its background work was interrupted
	}
	return status, cmp.Or(console.end(), err)
}

// shellScript is the file that the job's shell is given, and so the name in its messages. Under -c, bash would
// forget the status of background work. The real script holds the user's variables, so it travels in the environment.
const shellScript = "snipe"

// ServeShell is the reaper of a job's shell.
func ServeShell(f protocol.Folder) error {
	// If this cannot be written, only a runner that replaces another misses it.
	exits, _ := os.Create(f.Path(exitsFile))
	defer exits.Close()
	return reaper.Serve(exec.CommandContext(context.Background(), os.Getenv("SNIPE_SHELL"), shellScript), exits)
}

// shellCommand returns the command that starts the job's shell under its reaper.
func (j Job) shellCommand(ctx context.Context, self string, mark proc.Mark) (*exec.Cmd, error) {
	hook, err := j.Shell.launches().Install(mark)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), self, j.Folder.Call(protocol.VerbReap).Argv()...)
	cmd.Dir = j.Shell.Dir
	cmd.Env = slices.Concat(j.Shell.Env, []string{profile.NoStartUpFiles, mark.Tag(), mark.Window(), "SNIPE_SHELL=" + profile.Bash(), "SNIPE_SCRIPT=" + j.script(mark, hook)})
	return cmd, os.WriteFile(filepath.Join(j.Shell.Dir, shellScript), []byte(`eval "$SNIPE_SCRIPT"`+"\n"), 0o600)
}

func startShell(ctx context.Context, self string, job Job, console console) (*running, error) {
	mark := proc.NewMark()
	cmd, err := job.shellCommand(ctx, self, mark)
	if err != nil {
		return nil, err
	}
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

	streams, err := console.attach(cmd, job.Log)
	var parent *reaper.Reaper
	if err == nil {
		parent, err = reaper.Start(cmd, setupDoneW, proceedR)
	}
	if err != nil {
		streams.close()
		return nil, errors.Join(err, setupDone.Close(), proceed.Close())
	}

	// In the foreground the shell leads no group, so no process has that group id.
	pid := parent.CommandPID
	r := &running{
		Job: job, reaper: parent, tree: &proc.Tree{Mark: mark, Root: pid, Group: pid, Spared: parent.PID}, streams: streams,
		ready: make(chan struct{}, 1), proceed: proceed,
	}
	mark.Stamp(pid)
	r.record()
	r.letProceed()
	go func() {
		defer setupDone.Close()
		n, _ := setupDone.Read(make([]byte, 1)) // a setup that fails writes nothing
		if n > 0 {
			poll.Nudge(r.ready)
		}
	}()
	return r, nil
}

func (r *running) letProceed() {
	_, _ = r.proceed.WriteString("\n") // if the shell is gone, its exit is noticed
}

func (r *running) startCommand() {
	if r.Setup != "" {
		r.streams.flush()
		r.services = slices.DeleteFunc(r.tree.Processes(), func(p proc.Process) bool { return p.PID == r.reaper.CommandPID })
		r.excuseSetup()
		r.record()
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
	var check func() (next <-chan time.Time)
	var checks <-chan time.Time
	for exited := false; ; {
		select {
		case <-ctx.Done():
			return 0, nil
		case <-r.ready:
			started()
			check = r.lookout(ctx)
			checks = check()
		case <-checks:
			checks = check()
		case <-containerPolls:
		case <-r.reaper.Exited:
			exited = true
		}
		if r.Container != nil {
			status, lingers := r.Container.lingers()
			if lingers {
				return status, &containerLeftovers{tree: r.Container.tree, clientExited: r.reaper.Exited}
			}
		}
		if exited {
			return r.commandStatus(), &treeLeftovers{tree: r.tree, atExit: r.tree.RootExited()}
		}
	}
}

// stop ends the job, and gives it time to save its state.
func (r *running) stop() {
	grace := cmp.Or(r.Grace, StopGrace)
	if r.Terminate != nil && r.Terminate() == nil {
		r.tree.Await(grace)
		grace = leftoverGrace
	}
	r.tree.End(grace)
}
