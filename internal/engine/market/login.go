package market

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// DataDir is where the machine may have a data disk.
func (w *Watch) DataDir() string { return cmp.Or(w.Lease.Volume, w.Market.Traits().DataDir) }

// ForgetLogin makes the next connection ask the market first.
func (w *Watch) ForgetLogin() { w.login = nil }

// rememberedTimeout is how long a remembered login is tried before the market is asked.
const rememberedTimeout = 10 * time.Second

// useLogin takes a login from the market, and remembers it for other commands.
func (w *Watch) useLogin(login provider.Login) {
	w.login = &login
	book, run := w.as.Env.Ledger, w.pool
	if known, _ := book.Files().Login(run, w.Lease.Number); known != login && w.Lease.State != model.Closed && w.as.Log.Recording() {
		_ = book.Files().SaveLogin(run, w.Lease.Number, login) // without it, they ask the market
	}
}

// Remembered returns how the machine was last logged in to, without a request. It reports false unless its
// host key is pinned: by now the address may be a stranger's machine, which must not be sent the password.
func (w *Watch) Remembered() (remote.Target, bool) {
	login, known := w.as.Env.Ledger.Files().Login(w.pool, w.Lease.Number)
	if !known || w.Lease.Off() || w.Lease.Rebooted {
		return remote.Target{}, false
	}
	target, err := w.target(login)
	return target, err == nil && target.HostKey != ""
}

// connectRemembered reports whether the remembered login has reached the machine, in the lease's own boot.
func (w *Watch) connectRemembered(ctx context.Context) (_ agent.Client, _ protocol.Facts, ok bool) {
	target, ok := w.Remembered()
	if !ok {
		return agent.Client{}, protocol.Facts{}, false
	}
	dialling, cancel := context.WithTimeout(ctx, rememberedTimeout)
	defer cancel()
	link, err := w.as.Env.Connect(dialling, target, w.as.Log.Upload("snipe"))
	if err != nil {
		return agent.Client{}, protocol.Facts{}, false
	}
	client, facts, err := w.greet(ctx, link)
	if err == nil && w.Lease.Rebooted { // the machine has been restarted, so the market must be asked about it
		_ = link.Close()
		return agent.Client{}, protocol.Facts{}, false
	}
	return client, facts, err == nil
}

// Locate asks the market how to log in to the machine now.
func (w *Watch) Locate(ctx context.Context) (remote.Target, error) {
	instances, err := w.list(ratelimit.For(ctx, ratelimit.Paid))
	if err != nil {
		return remote.Target{}, w.Market.Explain(err)
	}
	instance, _ := findInstance(instances, w.Lease.Instance)
	if instance.State != provider.Running {
		return remote.Target{}, msg.MachineNotOn.With("instance", w.Lease.Instance)
	}
	return w.target(instance.Login)
}

func (w *Watch) target(login provider.Login) (remote.Target, error) {
	book, account, instance := w.as.Env.Ledger, w.Lease.Account, w.Lease.Instance
	pinned, err := book.HostKeys().Get(account, instance)
	return remote.Target{Login: login, Key: w.Market.key, HostKey: pinned, Pin: func(key string) error {
		first, err := book.HostKeys().Pin(account, instance, key)
		w.as.Log.CheckWrite(err)
		if err == nil && first != key {
			return remote.ErrHostKey
		}
		return nil
	}}, err
}

// ConnectOnce tries once to reach the machine's agent. It asks the market only if the remembered login fails.
func (w *Watch) ConnectOnce(ctx context.Context) (agent.Client, error) {
	if w.login == nil {
		if client, _, ok := w.connectRemembered(ctx); ok {
			return client, nil
		}
		if err := w.Observe(ctx); w.login == nil {
			return agent.Client{}, w.explainToken(err)
		}
	}
	target, err := w.target(*w.login)
	if err != nil {
		return agent.Client{}, err
	}
	link, err := w.as.Env.Connect(ctx, target, w.as.Log.Upload("snipe"))
	if err != nil {
		return agent.Client{}, w.explainDial(err)
	}
	client, _, err := w.greet(ctx, link)
	return client, err
}

func (w *Watch) explainToken(err error) error {
	if errors.Is(err, provider.ErrCredentials) {
		return w.Market.Explain(err)
	}
	return err
}

func (w *Watch) explainDial(err error) error {
	if !errors.Is(err, remote.ErrHostKey) {
		return err
	}
	// On a market where each start brings a new host key, this may be a restart.
	// No agent survives that, so the machine can no longer stop itself.
	w.Lease.SelfStopping = w.Lease.SelfStopping && !w.Market.Traits().Ephemeral
	return msg.HostKeyChanged.With("instance", w.Lease.Instance)
}

// greet finds out on a new connection whether the machine is still in the lease's boot. If that fails, it closes the connection.
// The facts are zero if no agent has been started yet.
func (w *Watch) greet(ctx context.Context, link agent.Link) (agent.Client, protocol.Facts, error) {
	l := w.Lease
	client := agent.Client{Link: link, Root: l.AgentRoot(), Folder: l.Folder(w.pool)}
	if l.Boot == "" {
		return client, protocol.Facts{}, nil
	}
	facts, err := client.Hello(ctx, w.DataDir())
	switch {
	case err != nil:
		_ = link.Close() // err is the one to report
		return agent.Client{}, facts, err
	case facts.Boot == l.Boot:
	// A machine that comes back by itself after an outage is still the one that the user is keeping.
	case l.Erases, l.Wakes && (facts.Awake || l.State == model.Connecting || w.as.Request.Then == job.Keep):
		l.Boot = facts.Boot
	default:
		l.Rebooted = true
	}
	return client, facts, nil
}
