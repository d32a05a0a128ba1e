// Package profile finds out what a user's shell has set up by the time that it shows its first prompt.
//
// It logs in as a person would, on a terminal, and has the shell write down its state. The job then runs in a
// plain bash that is given this state, so that nothing in a profile can replace the job's shell, print into
// its log or wait for its input.
package profile

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Request says whose profile to read, and how.
type Request struct {
	// Env is what the login starts with. Its SHELL is the login shell, and its HOME the home folder.
	Env Environment
	// Image has further variables, which Env and the profile override. It may be nil.
	Image Environment
	// Dir is a private folder for temporary files.
	Dir string
	// Brief leaves out what only an interactive shell reads, which is most of the time that a login takes.
	Brief bool
	// Timeout is how long a profile may take. Zero means 30 seconds.
	Timeout time.Duration
}

// Login is a shell's state.
type Login struct {
	Env Environment
	// Script gives bash the rest: the functions, aliases, limits and variables that are not exported. It may hold secrets.
	Script string
	// Problem is set if the profile could not be read to its end.
	Problem *msg.Message

	logOut func()
}

// Close logs out. Until then, whatever the profile has started in the background keeps running.
func (l *Login) Close() {
	if l.logOut != nil {
		l.logOut()
	}
}

// modules defines the module command for a login whose own definition is not in bash's syntax.
// Lmod and Environment Modules both keep one there.
const modules = `declare -F module || . "$MODULESHOME/init/bash"` + "\n"

// Read logs in. A profile that does not work is no reason to fail a job that may not need it,
// so Read then returns as much as it could get, with a Problem.
func Read(ctx context.Context, request Request) *Login {
	base := Environment{}
	maps.Copy(base, request.Image)
	maps.Copy(base, request.Env)
	base["PATH"] = mergePath(request.Env["PATH"], request.Image["PATH"])
	timeout := cmp.Or(request.Timeout, 30*time.Second)

	var problem *msg.Message
	for _, how := range waysToStart(request) {
		login, err := probe{start: how, env: base, parent: request.Dir, timeout: timeout}.run(ctx)
		if err == nil {
			login.Env["PATH"] = mergePath(login.Env["PATH"], request.Image["PATH"])
			login.Script += modules
			login.Problem = cmp.Or(problem, login.Problem)
			return login
		}
		problem = cmp.Or(problem, msg.ProfileIncomplete.With("shell", filepath.Base(how.shell), "reason", msg.From(err)))
		if msg.ProfileHangs.Is(err) {
			timeout /= 2 // the next way to start the shell is likely to hang too
		}
	}
	return &Login{Env: base, Problem: problem}
}

// start is one way to start a shell.
type start struct {
	shell              string
	login, interactive bool
}

// waysToStart begins with what ssh does. If the login's own file ends the shell, the second way still
// reads the rc file; if the rc file does, the third way still reads the login's.
func waysToStart(request Request) []start {
	shell := request.Env["SHELL"]
	_, known := dialects[filepath.Base(shell)]
	_, err := os.Stat(shell)
	if !known || err != nil {
		shell = Bash()
	}
	if request.Brief {
		return []start{{Bash(), true, false}, {shell, true, true}}
	}
	return []start{{shell, true, true}, {shell, false, true}, {Bash(), true, false}}
}

// NoStartUpFiles is a variable for bash. One that has SSH's variables reads .bashrc unless SHLVL shows that another shell came before it.
const NoStartUpFiles = "SHLVL=1"

// Command returns a command that runs a line in [Bash] with those variables, and reads no start-up file.
func Command(ctx context.Context, line string, env []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, Bash(), "-c", line, "snipe")
	cmd.Env = append(slices.Clone(env), NoStartUpFiles)
	return cmd
}

// Bash returns the shell that runs jobs: bash, or sh on a machine that has none.
func Bash() string {
	path, err := exec.LookPath("bash")
	if err != nil {
		return "/bin/sh"
	}
	return path
}
