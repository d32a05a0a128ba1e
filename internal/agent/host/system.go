package host

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/activity"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// System is all that the agent does to its machine besides using files, so that it can be simulated.
type System struct {
	Home, Hostname string
	// RootDir is what a market's absolute paths lie under. It is empty on a real machine.
	RootDir string
	// Boot differs each time that the machine, or its container, is started.
	Boot string
	Now  clock.Clock
	// Power ends when a simulated process is killed, or its machine is switched off. A real one needs none.
	Power context.Context
	// Transport is for chat messages and stores; nil means their defaults.
	Transport http.RoundTripper

	// Lab reads the cards, and shares them where the machine is shared.
	Lab lab.Machine
	// Self is this executable, and Getenv its environment.
	Self   string
	Getenv func(string) string
	// Warned receives a scheduler's warning that the time limit is near.
	Warned <-chan os.Signal
	// Process is this process. Nudged receives another's signal that there is something to read.
	Process Process
	Nudged  <-chan os.Signal
	// Detach starts another of the agent's processes, so that it outlives this one.
	Detach func(Launch) (Process, error)
	// Alive, Nudge and Kill are for such a process. They do nothing to a later one that has its id.
	Alive       func(Process) bool
	Nudge, Kill func(Process)
	// LogIn reads the user's profile. It is nil on a simulated machine, whose jobs need no shell.
	LogIn func(context.Context, profile.Request) *profile.Login
	// RunJob runs a job, and the work that it leaves running, to its end or until the context ends. It leaves none of its processes.
	RunJob func(context.Context, jobshell.Job) (status int, err error)
	// AdoptJob is RunJob for a job that was started by a runner that has died.
	AdoptJob func(context.Context, jobshell.Job) (status int, err error)
	// NewSensor begins to watch for people and their work.
	NewSensor func() activity.Sensor
	// Shell runs a shell line.
	Shell func(ctx context.Context, line string) error

	// Route chooses Transport's proxy on a real machine.
	Route *Route
	// Recorded wakes a follower in the agent's own process, which would otherwise wait for its next poll.
	Recorded chan struct{}
}

// Life returns a context that lasts as long as the process. A signal does not end it.
func (s System) Life() context.Context { return cmp.Or(s.Power, context.Background()) }

// bootEnv tells the boots of a sandbox machine apart, which are all one of this computer's.
const bootEnv = "SNIPE_BOOT"

// rootEnv keeps a sandbox machine from taking this computer's files and processes for its own.
const rootEnv = "SNIPE_ROOT"

// ThisMachine returns the real system.
func ThisMachine() (System, error) {
	self, err := os.Executable()
	if err != nil {
		return System{}, err
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return System{}, err
	}
	hostname, _ := os.Hostname() // unknown matches no provider's pattern, which is the safe side
	machine, warned := lab.Usual(os.Getenv), make(chan os.Signal, 1)
	machine.Now, machine.Read = clock.System, (&gpu.Reader{NVMLCommand: append([]string{self, protocol.Word}, protocol.Call{Verb: protocol.VerbNVML}.Args()...)}).Read
	signal.Notify(warned, proc.Warning)
	route := newRoute(profile.Parse(os.Environ()))
	root, scope := os.Getenv(rootEnv), ""
	if root != "" {
		scope = rootEnv + "=" + root
	}
	return System{
		Home: home, Hostname: hostname, RootDir: root, Boot: cmp.Or(os.Getenv(bootEnv), proc.BootID()), Now: clock.System,
		Lab: machine, Self: self, Getenv: os.Getenv, Warned: warned,
		Transport: route.transport(), Route: route, LogIn: profile.Read, Shell: runShell,
		Process: identify(os.Getpid()), Nudged: warned, Detach: detach, Alive: alive,
		Nudge:     func(p Process) { send(p, proc.Warning) },
		Kill:      func(p Process) { send(p, os.Kill) },
		RunJob:    func(ctx context.Context, job jobshell.Job) (int, error) { return jobshell.Run(ctx, self, job) },
		AdoptJob:  func(ctx context.Context, job jobshell.Job) (int, error) { return jobshell.Adopt(ctx, self, job) },
		NewSensor: func() activity.Sensor { return activity.NewMachine(self, scope) },
	}, nil
}

// runShell goes through a shell because a market's shutdown script may lack a #! line.
func runShell(ctx context.Context, line string) error {
	cmd := profile.Command(ctx, line, os.Environ())
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}
