package webapp

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/conda"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/mainland"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// launched is a server's process, which may still be running the job's setup.
type launched struct {
	process host.Process
	// status gets its exit status.
	status <-chan int
	login  *profile.Login
}

// launch starts a server with what a job would have: the user's profile, conda, the variables and the setup.
func (s *Slot) launch(ctx context.Context, server Server) (_ launched, err error) {
	login := s.logIn(ctx)
	defer func() {
		if err != nil {
			login.Close()
		}
	}()
	script, err := s.script(login, server)
	if err != nil {
		return launched{}, err
	}
	log, err := os.OpenFile(s.path(logFile), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return launched{}, err
	}
	defer log.Close()

	env := maps.Clone(login.Env)
	delete(env, "SSH_CONNECTION") // the server outlives the connection, and the guard would take it for a login
	// The script may hold secrets, so it goes neither into the arguments nor onto the disk.
	cmd := profile.Command(context.WithoutCancel(ctx), `eval "$(command -p cat)" </dev/null`, env.Entries())
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.request.Dir, strings.NewReader(script), log, log, proc.NewSession()
	if err := cmd.Start(); err != nil {
		return launched{}, err
	}
	found, _ := proc.Find(cmd.Process.Pid) // one that has ended already matches no later one
	status := make(chan int, 1)
	go func() {
		_ = cmd.Wait()
		status <- cmd.ProcessState.ExitCode()
	}()
	return launched{host.Process{PID: cmd.Process.Pid, Started: found.Started}, status, login}, nil
}

func (s *Slot) logIn(ctx context.Context) *profile.Login {
	request := profile.Request{Env: profile.Parse(os.Environ()), Dir: s.dir}
	if s.request.Rented {
		request.Image = profile.ReadImage(s.system.RootDir)
	}
	return s.system.LogIn(ctx, request)
}

func (s *Slot) script(login *profile.Login, server Server) (string, error) {
	script := fmt.Sprintf("[ -z \"$BASH\" ] || eval %s >/dev/null 2>&1\n", shell.Quote(login.Script))
	root := conda.Find(login.Env, "", s.system.RootDir)
	if chosen := login.Env["CONDA_PREFIX"]+login.Env["VIRTUAL_ENV"] != ""; root != "" && s.request.Rented && !chosen {
		script += "export PATH=" + shell.Quote(filepath.Join(root, "bin")) + `:"$PATH"` + "\n" // a rented machine's software is in its conda
	}
	variables := s.request.Env
	if s.request.Mainland {
		proxy, mirror := mainland.Way(s.system.RootDir, login.Env)
		script, variables = script+proxy, append(mirror, variables...)
	}
	for _, entry := range variables {
		script += "export " + shell.Quote(entry) + "\n"
	}
	if root != "" {
		activation, err := conda.Hook{Root: root, Previous: login.Env["BASH_ENV"], Refusal: msg.CondaNeedsBash.With().Error()}.Install(s.dir)
		if err != nil {
			return "", err
		}
		script += activation
	}
	if s.request.Setup != "" {
		script += "eval " + shell.Quote(s.request.Setup) + " || exit 1\n"
	}
	command, err := s.app.command(s.request, server, s.dir)
	return script + command + "\n", err
}
