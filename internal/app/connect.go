package app

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/user"
	"runtime"
	"strings"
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
	conn, err := dialShared(ctx, shared, a.options.Getenv)
	if err != nil {
		return nil, err
	}
	return linkOver(ctx, conn, agents, progress)
}

func linkOver(ctx context.Context, conn *remote.Conn, agents *agentbin.Finder, progress func(sent, total int64)) (agent.Link, error) {
	link, err := conn.Agent(ctx, agents, progress)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return link, nil
}

func dialShared(ctx context.Context, shared account.SharedAccount, getenv func(string) string) (*remote.Conn, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, msg.From(err)
	}
	ssh := remote.OpenSSH{
		Home: home, User: getenv("USER"), AgentSocket: getenv("SSH_AUTH_SOCK"),
		Dial: new(net.Dialer).DialContext, Password: provider.Secret(shared.Config.Password),
	}
	if me, err := user.Current(); err == nil { // on Windows the name has its domain in front
		ssh.User = cmp.Or(me.Username[strings.LastIndexByte(me.Username, '\\')+1:], ssh.User)
	}
	if path := shared.Config.SSHKey; path != "" {
		if ssh.Key, err = remote.LoadKey(path); err != nil {
			return nil, msg.BadSSHKey.With("account", shared.Account, "detail", err)
		}
	}
	return ssh.Connect(ctx, shared.Host)
}

func dialRental(ctx context.Context, target remote.Target) (*remote.Conn, error) {
	return remote.Dial(ctx, new(net.Dialer).DialContext, target)
}
