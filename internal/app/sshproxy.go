package app

import (
	"context"
	"io"
	"net"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/app/sshhosts"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Proxy joins in and out to the SSH server of a named rental, for the user's own ssh. It never starts a machine: editors reconnect by themselves.
func (c *SSHConfig) Proxy(ctx context.Context, name string, in io.Reader, out io.Writer) error {
	address, err := c.prepareLogin(ctx, name)
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return explainDial(name, err)
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, in)
		_ = conn.Close() // ssh has ended
	}()
	_, _ = io.Copy(out, conn) // ssh reports a broken connection
	return nil
}

// prepareLogin logs in to a named rental, and returns its address. Afterwards the machine accepts snipe's key, and ssh knows its host key.
// It has to log in, because nothing else shows that the address is still this machine's and not the next tenant's.
func (c *SSHConfig) prepareLogin(ctx context.Context, name string) (address string, err error) {
	n, err := pool.FindNamed(c.env, name)
	if err != nil {
		return "", err
	}
	key, err := remote.Identity(c.env.Ledger.Home()).Key()
	if err != nil {
		return "", msg.SSHConfigUnwritten.With("detail", err)
	}
	var hostKey string
	dial := func(ctx context.Context, target remote.Target) error {
		target.Authorize = remote.PublicKey(key.PublicKey())
		conn, err := dialRental(ctx, target)
		if err != nil {
			return err
		}
		defer conn.Close()
		address, hostKey = remote.Address(target.Login), conn.HostKey()
		return conn.Authorize(ctx)
	}
	target, known := n.RememberedLogin(c.env)
	if target.Key = key; !known || dial(ctx, target) != nil {
		if err := c.askWhere(ctx, name, dial); err != nil {
			return "", err
		}
	}
	return address, c.trust(name, hostKey)
}

// askWhere logs in with all that the machine's account knows.
func (c *SSHConfig) askWhere(ctx context.Context, name string, dial func(context.Context, remote.Target) error) error {
	m := &usedMachine{app: c.app, env: c.env, name: name}
	if err := m.locate(); err != nil {
		return err
	}
	if m.SharedAccount != nil {
		return msg.SSHEntryStale.With("name", name)
	}
	return m.dial(ctx, dial)
}

func (c *SSHConfig) trust(name, hostKey string) error {
	clients, err := c.clients().All()
	for i := 0; err == nil && i < len(clients); i++ {
		if i == 0 || clients[i].HasEntries() {
			err = clients[i].Identity.Trust(sshhosts.KeyAlias(name), hostKey)
		}
	}
	if err != nil {
		return msg.SSHConfigUnwritten.With("detail", err)
	}
	return nil
}
