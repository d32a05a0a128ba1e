package app

import (
	"cmp"
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/app/sshhosts"
	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// hostNames are the names that the user's ssh knows.
type hostNames interface {
	// checkFree refuses a name for a new machine if that would shadow one of the user's own hosts.
	checkFree(ctx context.Context, name string) error
	// follow is called when a named machine may have come, moved or gone.
	follow(ctx context.Context)
}

// noHostNames is for a simulation, which must leave the user's ssh alone.
type noHostNames struct{}

func (noHostNames) checkFree(context.Context, string) error { return nil }
func (noHostNames) follow(context.Context)                  {}

// SSHConfig keeps the named machines in the user's SSH configuration.
type SSHConfig struct {
	app *App
	env *engine.Env
}

// SSHConfig returns that part of the application.
func (a *App) SSHConfig() (*SSHConfig, error) {
	env, err := a.openEnv(ledger.OpenBestEffort)
	return &SSHConfig{a, env}, err
}

func (c *SSHConfig) clients() sshhosts.Clients { return sshhosts.Clients(c.env.Ledger.Home()) }

// Entries returns what the Include brings in.
func (c *SSHConfig) Entries(ctx context.Context) (string, error) {
	clients, err := c.clients().All()
	if err != nil {
		return "", err
	}
	return clients[0].Entries(c.hosts(ctx)), nil
}

// Installed reports whether each ssh knows the machines.
func (c *SSHConfig) Installed() bool {
	clients, err := c.clients().All()
	return err == nil && !slices.ContainsFunc(clients, func(client sshhosts.Client) bool { return !client.Installed() })
}

// Install adds the Include, under WSL also on the Windows side. It may be repeated.
func (c *SSHConfig) Install(ctx context.Context) error {
	say := c.app.options.Say
	if err := c.clients().FindWindows(ctx); err != nil {
		say(msg.WindowsNotFound.With("detail", err))
	}
	clients, err := c.clients().All()
	if err != nil {
		return err
	}
	hosts := c.hosts(ctx)
	for _, client := range clients {
		backup, err := client.Install(hosts)
		if err != nil {
			return err
		}
		say(msg.IncludeAdded.With("file", client.ConfigFile()))
		if backup != "" {
			say(msg.BackupAt.With("file", backup))
		}
	}
	return c.copyKey(clients)
}

// copyKey has the key in place before ssh reads it, which it may do before it runs the proxy.
func (c *SSHConfig) copyKey(clients []sshhosts.Client) error {
	own := remote.Identity(c.env.Ledger.Home())
	_, err := own.Key()
	for i := 0; err == nil && i < len(clients); i++ {
		err = clients[i].CopyKey(own)
	}
	if err != nil {
		return msg.SSHConfigUnwritten.With("detail", err)
	}
	return nil
}

// Uninstall removes the Include and the entries.
func (c *SSHConfig) Uninstall() error {
	clients, err := c.clients().All()
	for _, client := range clients {
		switch found, err := client.Uninstall(); {
		case err != nil:
			return err
		case found:
			c.app.options.Say(msg.IncludeRemoved.With("file", client.ConfigFile()))
		default:
			c.app.options.Say(msg.NoInclude.With("file", client.ConfigFile()))
		}
	}
	return err
}

func (c *SSHConfig) checkFree(ctx context.Context, name string) error {
	c.follow(ctx) // drop stale entries first, or one would pass for a host of the user's
	if name == "localhost" || slices.ContainsFunc(sshhosts.Programs(), func(program string) bool { return remote.IsUsersHost(ctx, program, name) }) {
		return msg.NameIsUsersHost.With("name", name)
	}
	return nil
}

func (c *SSHConfig) follow(ctx context.Context) {
	clients, _ := c.clients().All() // without a home folder nothing was installed
	clients = slices.DeleteFunc(clients, func(client sshhosts.Client) bool { return !client.HasEntries() })
	if len(clients) == 0 {
		return
	}
	hosts := c.hosts(context.WithoutCancel(ctx))
	for _, client := range clients {
		if err := client.Write(hosts); err != nil {
			c.app.options.Say(msg.SSHConfigUnwritten.With("detail", err))
		}
	}
}

// hosts returns the named machines that have been somewhere. One that cannot be described is named and left out.
func (c *SSHConfig) hosts(ctx context.Context) (hosts []sshhosts.Host) {
	for _, name := range c.env.Ledger.Definitions().Names() {
		if host, err := c.host(ctx, name); err != nil {
			c.app.options.Say(msg.NoSSHEntry.With("name", name, "detail", err))
		} else if host != nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// host returns nil for a machine that has no login yet.
func (c *SSHConfig) host(ctx context.Context, name string) (sshhosts.Host, error) {
	n, err := pool.FindNamed(c.env, name)
	switch {
	case err != nil || n.Lease == nil:
		return nil, err
	case n.Lease.Rented():
		// Until a machine has come up, its user is not known. Most markets have root.
		return sshhosts.Rental{Name: name, User: cmp.Or(remote.UserIn(n.Lease.SSH), "root")}, nil
	}
	where, err := pool.Locate(c.env, name)
	if err != nil {
		return nil, err
	}
	server := sshhosts.Server{Name: name}
	server.Address, server.Login, err = remote.Describe(ctx, where.SharedAccount.Host)
	if key := where.SharedAccount.Config.SSHKey; key != "" {
		server.Login = slices.Insert(server.Login, 0, remote.Option{Keyword: "identityfile", Value: remote.Quoted(remote.NoTokens(home.Expand(key)))})
	}
	return server, err
}
