package app

import (
	"context"
	"net"
	"runtime"
	"sync"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/agentbin"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

var thisMachine = sync.OnceValues(func() (host.System, error) {
	if runtime.GOOS == "windows" {
		return host.System{}, msg.NeedsUnix.With()
	}
	return host.ThisMachine()
})

// reach links to the agent of a shared server or a cluster.
func (a *App) reach(ctx context.Context, agents *agentbin.Finder, shared account.SharedAccount, progress func(sent, total int64)) (agent.Link, error) {
	if shared.Host == "" {
		system, err := thisMachine()
		if err != nil {
			return nil, err
		}
		if a.foreground != nil && !shared.IsCluster() {
			system = a.foreground.Adapt(system)
		}
		return agent.Local{System: system}, nil
	}
	server, err := a.openServer(ctx, shared)
	if err != nil {
		return nil, err
	}
	return remote.Link(ctx, server, agents, progress)
}

func (a *App) openServer(ctx context.Context, shared account.SharedAccount) (*remote.Server, error) {
	login := remote.Account{Destination: shared.Host, KeyFile: shared.Config.SSHKey, Password: provider.Secret(shared.Config.Password)}
	if login.KeyFile != "" { // ssh would pass over a key that it cannot read
		if _, err := remote.LoadKey(login.KeyFile); err != nil {
			return nil, msg.BadSSHKey.With("account", shared.Account, "detail", err)
		}
	}
	return remote.OpenServer(ctx, login, &a.person)
}

func dialRental(ctx context.Context, target remote.Target) (*remote.Rental, error) {
	return remote.Dial(ctx, new(net.Dialer).DialContext, target)
}
