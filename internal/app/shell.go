package app

import (
	"context"
	"errors"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// ShellRequest asks for a login on a run's machine, in the job's folder.
type ShellRequest struct {
	Run string
	// Command is empty for an interactive shell.
	Command []string
	// Forwards are ports to forward meanwhile, written as for ssh -L.
	Forwards []string
	Streams  Streams
}

// Shell logs in, and returns the exit status of the shell or the command.
func (a *App) Shell(ctx context.Context, request ShellRequest) (int, error) {
	machine, err := a.findMachine(request.Run)
	if msg.UnknownMachine.Is(err) && len(a.MachineNames()) == 0 {
		err = msg.UnknownRun.With("run", request.Run)
	}
	if err != nil {
		return 0, err
	}
	stop, err := machine.forward(ctx, request.Forwards)
	if err != nil {
		return 0, err
	}
	defer stop()
	conn, err := machine.logIn(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	streams := request.Streams
	status, err := conn.Interact(ctx, loginLine(machine.Dir, request.Command), streams.In, streams.Out, streams.Err)
	return status, explainDial(machine.Instance, err)
}

func explainDial(instance string, err error) error {
	_, explained := errors.AsType[*msg.Message](err)
	switch {
	case err == nil, explained:
		return err
	case errors.Is(err, remote.ErrHostKey):
		return msg.HostKeyChanged.With("instance", instance)
	}
	return msg.SSHFailed.With("instance", instance, "detail", err)
}

// loginLine starts the user's login shell in dir, to run the command if there is one.
func loginLine(dir string, command []string) string {
	cd := "cd " + shell.Quote(dir) + " 2>/dev/null; "
	if len(command) == 0 {
		return cd + `exec "${SHELL:-sh}" -l`
	}
	line := command[0]
	if len(command) > 1 {
		line = shell.Quote(command...)
	}
	// tcsh takes -l only as its sole argument.
	return cd + `case $SHELL in *csh) login= ;; *) login=-l ;; esac; exec "${SHELL:-sh}" $login -c ` + shell.Quote(line)
}
