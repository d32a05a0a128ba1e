package cli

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
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

var thisMachine = sync.OnceValues(func() (agent.System, error) {
	if runtime.GOOS == "windows" {
		return agent.System{}, msg.NeedsUnix.With()
	}
	return agent.ThisMachine()
})

// reach links to a site's agent.
func (a *app) reach(ctx context.Context, agents *agentbin.Finder, site account.Site, progress func(sent, total int64)) (agent.Link, error) {
	if site.Host == "" {
		system, err := thisMachine()
		if err != nil {
			return nil, err
		}
		if a.foreground != nil && !site.IsCluster() {
			system = a.foreground.Adapt(system)
		}
		return agent.Local{System: system}, nil
	}
	conn, err := a.dialSite(ctx, site)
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

func (a *app) dialSite(ctx context.Context, site account.Site) (*remote.Conn, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, msg.From(err)
	}
	ssh := remote.OpenSSH{
		Home: home, User: a.getenv("USER"), AgentSocket: a.getenv("SSH_AUTH_SOCK"),
		Dial: new(net.Dialer).DialContext, Password: provider.Secret(site.Config.Password),
	}
	if me, err := user.Current(); err == nil { // on Windows the name has its domain in front
		ssh.User = cmp.Or(me.Username[strings.LastIndexByte(me.Username, '\\')+1:], ssh.User)
	}
	if path := site.Config.SSHKey; path != "" {
		if ssh.Key, err = remote.LoadKey(path); err != nil {
			return nil, msg.BadSSHKey.With("account", site.Account, "detail", err)
		}
	}
	return ssh.Connect(ctx, site.Host)
}

// runInForeground makes a job on this computer a child of this process, like any command.
func (a *app) runInForeground(env *engine.Env) {
	a.foreground = agent.NewForeground(os.Stdin)
	if env.ShowsOwnOutput = !a.printer.JSON; env.ShowsOwnOutput {
		a.foreground.Stdout, a.foreground.Stderr = os.Stdout, os.Stderr
	}
	show := env.Show
	env.Show = func(e event.Event) {
		show(e)
		a.foreground.Shown(e)
	}
	env.Foreground = true
	a.closers = append(a.closers, a.foreground.Wait)
}
