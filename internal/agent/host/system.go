package host

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"time"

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
	// Power ends when a simulated machine is switched off. A real one needs none.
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
	// Detach starts [Main] with args so that it outlives the caller, its stderr going to log.
	Detach func(args []string, log *os.File) error
	// LogIn reads the user's profile. It is nil on a simulated machine, whose jobs need no shell.
	LogIn func(context.Context, profile.Request) *profile.Login
	// RunJob runs a job, and the work that it leaves running, to its end or until the context ends. It leaves none of its processes.
	RunJob func(context.Context, jobshell.Job) (status int, err error)
	// WatchForOwner returns a check of whether a person has turned up.
	WatchForOwner func() func() bool
	Shell         func(ctx context.Context, line string) error

	// Route chooses Transport's proxy on a real machine.
	Route *Route
	// Recorded wakes a follower in the agent's own process, which else would wait for its next poll.
	Recorded chan struct{}
}

// bootEnv tells the boots of a sandbox machine apart, which are all one of this computer's.
const bootEnv = "SNIPE_BOOT"

// rootEnv keeps a sandbox machine from reading this computer's files for its own.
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
	return System{
		Home: home, Hostname: hostname, RootDir: os.Getenv(rootEnv), Boot: cmp.Or(os.Getenv(bootEnv), proc.BootID()), Now: clock.System,
		Lab: machine, Self: self, Getenv: os.Getenv, Warned: warned,
		Transport: route.transport(), Route: route, LogIn: profile.Read,
		Detach: func(args []string, log *os.File) error {
			cmd := exec.CommandContext(context.Background(), self, append([]string{protocol.Word}, args...)...)
			cmd.Stderr, cmd.SysProcAttr = log, proc.NewSession()
			if err := cmd.Start(); err != nil {
				return err
			}
			go func() { _ = cmd.Wait() }() // no zombie, should this process outlive it
			return nil
		},
		RunJob:        func(ctx context.Context, job jobshell.Job) (int, error) { return jobshell.Run(ctx, self, job) },
		WatchForOwner: func() func() bool { return watchForOwner(home) },
		Shell:         runShell,
	}, nil
}

// runShell goes through a shell because a market's shutdown script may lack a #! line.
func runShell(ctx context.Context, line string) error {
	cmd := profile.Command(ctx, line, os.Environ())
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}

// watchForOwner looks for an SSH login other than snipe's, a new terminal, or a notebook kernel.
func watchForOwner(home string) func() bool {
	// A container's own services may hold a terminal from the start.
	before := map[int]bool{}
	for _, p := range proc.List() {
		before[p.PID] = true
	}
	ownConnection := os.Getenv("SSH_CONNECTION")
	return func() bool {
		for _, p := range proc.List() {
			if p.Getenv("HOME") != home || strings.Contains(p.Command, protocol.BinDir) {
				continue
			}
			connection := p.Getenv("SSH_CONNECTION")
			if connection != "" && connection != ownConnection || p.HasTerminal && !before[p.PID] || strings.Contains(p.Command, "ipykernel") {
				return true
			}
		}
		return false
	}
}
