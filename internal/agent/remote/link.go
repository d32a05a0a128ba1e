package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/agentbin"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/multiplex"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// link is a session with a working agent at its other end.
type link struct{ calls *multiplex.Client }

// Link makes sure that an agent which runs there is on the machine, and starts it. It closes the host in the end, also if it fails.
func Link(ctx context.Context, host Host, agents *agentbin.Finder, progress func(sent, total int64)) (agent.Link, error) {
	return linkTo(ctx, host, protocol.VerbServe, agents, progress)
}

// Tunnel is [Link] for forwarding ports. The guard takes it for an open session, and its traffic for no work.
func Tunnel(ctx context.Context, host Host, agents *agentbin.Finder, progress func(sent, total int64)) (agent.Link, error) {
	return linkTo(ctx, host, protocol.VerbTunnel, agents, progress)
}

func linkTo(ctx context.Context, host Host, verb protocol.Verb, agents *agentbin.Finder, progress func(sent, total int64)) (agent.Link, error) {
	var calls *multiplex.Client
	err := withShell(ctx, host, survey, func(sh remoteShell, found []string) error {
		executable, err := provide(ctx, sh, found, agents, progress)
		if err != nil {
			return err
		}
		serve := protocol.Call{Verb: verb}
		if _, err := sh.run("exec "+executable+" "+shell.Quote(serve.Argv()...), strings.NewReader("")); err != nil {
			return err
		}
		calls, err = multiplex.NewClient(ctx, sh)
		return broken(err)
	})
	if err != nil {
		return nil, err
	}
	return link{calls}, nil
}

func (l link) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	err := l.calls.Run(ctx, args, stdin, stdout)
	if failure, ran := errors.AsType[multiplex.Failure](err); ran {
		return &agent.CallError{Detail: string(failure)}
	} else if err != nil {
		return cmp.Or(ctx.Err(), broken(err))
	}
	return nil
}

func (l link) Close() error { return l.calls.Close() }
