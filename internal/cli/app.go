package cli

import (
	"bufio"
	"cmp"
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/gpu-snipe/snipe"
	"github.com/gpu-snipe/snipe/internal/account"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agentbin"
	"github.com/gpu-snipe/snipe/internal/awake"
	"github.com/gpu-snipe/snipe/internal/clock"
	"github.com/gpu-snipe/snipe/internal/config"
	"github.com/gpu-snipe/snipe/internal/drivers"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/remote"
	"github.com/gpu-snipe/snipe/internal/run"
	"github.com/gpu-snipe/snipe/internal/tracefile"
	"github.com/gpu-snipe/snipe/internal/ui"
	"github.com/gpu-snipe/snipe/provider"
)

// app is what the commands share. Nothing is opened until a command needs it.
type app struct {
	printer *ui.Printer
	drivers provider.Registry
	getenv  func(string) string
	// configPath and home override the usual places.
	configPath, home string
	tracePath        string
	// foreground is set if a job on this computer is to be this process's child.
	foreground *agent.Foreground

	// demoRival is set in a demo of --spot.
	demoRival func()

	parsed  bool // the command line was accepted
	status  int
	closers []func()
}

func newApp() *app {
	printer := &ui.Printer{Out: os.Stdout, Err: os.Stderr, Lang: msg.DetectLang(os.Getenv)}
	printer.Width = terminalWidth(os.Stderr)
	printer.Color = printer.Width != nil && colorWanted()
	return &app{printer: printer, drivers: drivers.All(), getenv: os.Getenv}
}

func (a *app) close() {
	a.printer.Close()
	for _, closer := range slices.Backward(a.closers) {
		closer()
	}
}

func defaultConfigPath() string {
	dir, _ := os.UserConfigDir() // without a home folder it is looked for here
	return filepath.Join(dir, "snipe", "config.yaml")
}

// loadConfig loads the file that --config names, else the given one, else the usual one.
func (a *app) loadConfig(path string) (*config.Config, error) {
	path = cmp.Or(a.configPath, path, a.getenv("SNIPE_CONFIG"), defaultConfigPath())
	return a.loadConfigAt(path, a.configPath == "" && (path == usualConfigPath() || path == defaultConfigPath()))
}

func (a *app) loadConfigAt(path string, optional bool) (*config.Config, error) {
	cfg, err := config.Load(path, optional, a.drivers, a.getenv)
	if err != nil {
		return nil, err
	}
	if logins, err := a.logins(); err == nil { // without a state folder there are none
		return cfg, cfg.UseLogins(logins)
	}
	return cfg, nil
}

// usualConfigPath is the default as the ledger has it.
func usualConfigPath() string {
	path, _ := filepath.Abs(defaultConfigPath()) // then no path is the usual one
	return path
}

func (a *app) stateDir() (string, error) {
	if dir := cmp.Or(a.home, a.getenv("SNIPE_HOME")); dir != "" {
		return filepath.Abs(dir)
	}
	base, err := os.UserHomeDir()
	switch {
	case runtime.GOOS == "windows":
		base, err = os.UserCacheDir() // %LocalAppData%, which does not roam
	case runtime.GOOS == "darwin":
		base, err = os.UserConfigDir()
	case a.getenv("XDG_STATE_HOME") != "":
		base, err = a.getenv("XDG_STATE_HOME"), nil
	default:
		base = filepath.Join(base, ".local", "state")
	}
	if err != nil {
		return "", msg.LedgerUnusable.With("dir", "~", "detail", err)
	}
	return filepath.Join(base, "snipe"), nil
}

// env builds the real world. Signals keep their usual effect until catchSignals.
func (a *app) env() (*run.Env, error) {
	home, err := a.stateDir()
	if err != nil {
		return nil, err
	}
	book, err := ledger.Open(home)
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, func() { _ = book.Close() }) // every write was committed

	agents, err := a.agentFinder()
	if err != nil {
		return nil, err
	}
	env := &run.Env{
		Ledger: book, Drivers: a.drivers, Config: a.loadConfig,
		Now: clock.System, Random: rand.Float64, Transport: http.DefaultTransport,
		PrepareAgent: agents.Prepare, PrepareAgentFor: agents.PrepareFor, KeepAwake: awake.Hold, Lang: a.printer.Lang, Show: a.printer.Event,
		Connect: func(ctx context.Context, target remote.Target, progress func(sent, total int64)) (agent.Link, error) {
			conn, err := remote.Dial(ctx, new(net.Dialer).DialContext, target)
			if err != nil {
				return nil, err
			}
			return linkOver(ctx, conn, agents, progress)
		},
		Reach: func(ctx context.Context, site account.Site, progress func(sent, total int64)) (agent.Link, error) {
			return a.reach(ctx, agents, site, progress)
		},
	}
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd())) {
		env.Confirm = a.confirm
	}
	env.Trace, err = a.openTrace()
	return env, err
}

// openTrace returns nil without --trace.
func (a *app) openTrace() (file *tracefile.File, err error) {
	if a.tracePath != "" {
		if file, err = tracefile.Open(a.tracePath); err != nil {
			return nil, msg.TraceUnwritable.With("detail", err)
		}
		a.closers = append(a.closers, func() {
			if err := file.Close(); err != nil {
				a.printer.Say(msg.TraceUnwritable.With("detail", err))
			}
		})
	}
	return file, nil
}

func (a *app) agentFinder() (*agentbin.Finder, error) {
	home, err := a.stateDir()
	self, _ := os.Executable()                                  // then another agent has to be found
	if target, err := filepath.EvalSymlinks(self); err == nil { // the agents are beside the file, not the link on the PATH
		self = target
	}
	return &agentbin.Finder{
		Named: a.getenv("SNIPE_AGENT"), Self: self, Source: snipe.Source(), CacheDir: filepath.Join(home, "agents"), Building: a.printer.Say,
	}, err
}

// drivingEnv is env for a command that may have to clean up after a signal.
func (a *app) drivingEnv() (*run.Env, error) {
	env, err := a.env()
	if err == nil {
		env.Signals = catchSignals()
	}
	return env, err
}

func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup it stays ignored
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

func (a *app) confirm(ctx context.Context, question *msg.Message) bool {
	a.printer.Prompt(question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes" || word == "是"
	case <-ctx.Done():
		return false
	}
}
