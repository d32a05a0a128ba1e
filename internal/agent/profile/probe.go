package profile

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// probe is one attempt to get a shell's state.
type probe struct {
	start
	env     Environment
	parent  string
	timeout time.Duration
}

// disguise makes the login look as if it were inside a multiplexer already, which is what profiles test before they start one.
// Should a profile start one regardless, it finds no socket, and so cannot attach to the user's own sessions.
var disguise = Environment{
	"TERM": "screen", "TMUX": "/dev/null/tmux,0,0", "STY": "0.snipe", "SCREENDIR": "/dev/null/screen", "ZELLIJ": "0",
	"SSH_TTY":             "/dev/tty", // some profiles take its absence for scp
	"DISABLE_AUTO_UPDATE": "true",     // oh-my-zsh would take the Enter key for a yes
}

func (p probe) run(ctx context.Context) (*Login, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	dir, err := os.MkdirTemp(p.parent, "snipe-profile-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	added := Parse(scriptVariables(dir))
	maps.Copy(added, disguise)

	shell, err := p.open(ctx, added)
	if err != nil {
		return nil, err
	}
	problem, err := shell.awaitReport(ctx, filepath.Join(dir, "done"), p.timeout)
	if err != nil {
		shell.kill()
		return nil, err
	}
	login, err := readReport(dir)
	if err != nil {
		shell.kill()
		return nil, err
	}
	for _, name := range slices.AppendSeq([]string{"SHLVL", "PWD", "OLDPWD", "_"}, maps.Keys(added)) {
		value, wasSet := p.env[name]
		switch {
		case name == "SCREENDIR" && login.Env[name] != added[name]: // the profile's own choice
		case wasSet:
			login.Env[name] = value
		default:
			delete(login.Env, name)
		}
	}
	login.Problem, login.logOut = problem, shell.hangUp
	return login, nil
}

func readReport(dir string) (*Login, error) {
	environment, envErr := os.ReadFile(filepath.Join(dir, "environment"))
	limits, limitsErr := os.ReadFile(filepath.Join(dir, "limits"))
	definitions, _ := os.ReadFile(filepath.Join(dir, "definitions")) // not every shell writes any
	login := &Login{Env: Parse(strings.Split(string(environment), "\x00")), Script: string(limits) + string(definitions)}
	return login, errors.Join(envErr, limitsErr)
}

// session is a shell on a terminal.
type session struct {
	name     string
	process  *os.Process
	terminal *os.File
	exited   chan struct{}
}

func (p probe) open(ctx context.Context, added Environment) (*session, error) {
	name := filepath.Base(p.shell)
	cmd := exec.CommandContext(context.WithoutCancel(ctx), p.shell)
	if p.login {
		cmd.Args[0] = "-" + name // as sshd does it; tcsh takes -l only as its sole argument
	}
	switch d := dialects[name]; {
	case !p.interactive:
		cmd.Args = append(cmd.Args, "-l", "-c", d.command())
	case !d.typed:
		cmd.Args = append(cmd.Args, "-i", "-c", d.command())
	}
	cmd.Dir, cmd.Env = p.env["HOME"], append(p.env.Entries(), added.Entries()...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 200, Rows: 50})
	if err != nil {
		return nil, err
	}
	s := &session{name: name, process: cmd.Process, terminal: terminal, exited: make(chan struct{})}
	go func() { _, _ = io.Copy(io.Discard, terminal) }() // banners, and the output of what the profile starts
	go func() {
		_ = cmd.Wait() // only the report counts
		close(s.exited)
	}()
	return s, nil
}

// awaitReport plays the person at the terminal until the file exists. Once the timeout has passed, it ends
// the commands that the profile is waiting for, so that the rest of the profile still runs, and returns a problem.
func (s *session) awaitReport(ctx context.Context, file string, timeout time.Duration) (problem *msg.Message, err error) {
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	slow, hopeless := time.After(timeout), time.After(timeout+timeout/2)
	typist := typist{terminal: s.terminal, last: time.Now()}
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.exited:
			return nil, msg.ProfileExits.With()
		case <-hopeless:
			return nil, msg.ProfileHangs.With("duration", timeout)
		case <-slow:
			problem = msg.ProfileIncomplete.With("shell", s.name, "reason", msg.ProfileHangs.With("duration", timeout))
			s.killCommands()
		case <-tick.C:
		}
		_, err := os.Stat(file)
		if err == nil {
			return problem, nil
		}
		typist.respond()
	}
}

// commands returns the shell's descendants, except those that were put in the background or are interactive shells themselves.
func (s *session) commands() []proc.Process {
	all := proc.List()
	descendants := proc.Descendants(all, func(p proc.Process) bool { return p.Parent == s.process.Pid })
	return slices.DeleteFunc(all, func(p proc.Process) bool { return !descendants[p.PID] || p.IgnoresHangup || p.IsInteractiveShell() })
}

func (s *session) killCommands() {
	for _, p := range s.commands() {
		p.Signal(syscall.SIGKILL)
	}
}

// kill ends a login that has failed.
func (s *session) kill() {
	select {
	case <-s.exited:
	default:
		s.killCommands()
	}
	s.hangUp()
}

// hangUp ends the login. When its first process ends, the system sends SIGHUP to what is left on the terminal.
func (s *session) hangUp() {
	_ = s.process.Kill() // it may have ended
	_ = s.terminal.Close()
}

// typist answers a shell that waits for input.
type typist struct {
	terminal *os.File
	last     time.Time
	// asked is the shell that was last given its command.
	asked string
}

// respond types the command into a shell that was started without it, as by `exec zsh`.
// Anything else gets the Enter key now and then, in case the profile has asked a question.
func (t *typist) respond() {
	const pause = time.Second
	reader, _ := proc.Find(proc.ForegroundGroup(t.terminal))
	keys, due := "\n", time.Since(t.last) >= pause
	if reader.IsInteractiveShell() {
		// The leading space keeps the line out of most histories.
		keys = " " + dialects[reader.Name()].command() + "\n"
		due = due || t.asked != reader.Name()
		t.asked = reader.Name()
	}
	if due {
		t.last = time.Now()
		_, _ = t.terminal.WriteString(keys) // if the shell has gone, its exit is noticed
	}
}
