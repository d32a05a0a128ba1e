// Package remote reaches machines over SSH and puts the agent on them.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/provider"
)

// Target is a machine to log in to.
type Target struct {
	provider.Login
	Key ssh.Signer // optional
	// HostKey is the key that the machine must show, as in authorized_keys. If it is empty,
	// any is accepted and, once the login has succeeded, passed to Pin.
	HostKey string
	Pin     func(key string) error
}

// CommandLine is what a person would type to get there. keyFile may be empty.
func CommandLine(login provider.Login, keyFile string) string {
	line := fmt.Sprintf("ssh -p %d %s@%s", login.Port, login.User, login.Host)
	if keyFile != "" {
		line += " -i " + shell.Quote(keyFile)
	}
	return line
}

// ErrHostKey is a machine that shows another key than at first contact.
var ErrHostKey = errors.New("the host key has changed")

const (
	loginTime = 20 * time.Second
	// A connection that answers no keep-alive for deadAfter is closed, which ends every call on it.
	keepAlive = 15 * time.Second
	deadAfter = 2 * time.Minute
)

// DialFunc opens a network connection.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Conn is one SSH connection.
type Conn struct {
	client *ssh.Client
	via    *Conn // the jump host, if any
	// loginReads is set if the login's start-up files read from a command's input.
	loginReads atomic.Bool
}

// Dial logs in to a rented machine.
func Dial(ctx context.Context, dial DialFunc, target Target) (*Conn, error) {
	var shown string
	config := &ssh.ClientConfig{
		User: target.User, Auth: passwordMethods(target.Password), HostKeyAlgorithms: algorithmsFor(target.HostKey),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if text := PublicKey(key); shown == "" {
				shown = text
			} else if text != shown { // at a later key exchange
				return ErrHostKey
			}
			if target.HostKey != "" && shown != target.HostKey {
				return ErrHostKey
			}
			return nil
		},
	}
	if target.Key != nil {
		config.Auth = slices.Insert(config.Auth, 0, ssh.PublicKeys(target.Key))
	}
	c, err := handshake(ctx, dial, net.JoinHostPort(target.Host, strconv.Itoa(target.Port)), config)
	if err != nil {
		return nil, err
	}
	// Pinned only now: a port that still leads to another tenant's machine refuses the password.
	if target.HostKey == "" {
		if err := target.Pin(shown); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

func handshake(ctx context.Context, dial DialFunc, address string, config *ssh.ClientConfig) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTime)
	defer cancel()
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	conn, channels, requests, err := ssh.NewClientConn(socket, address, config)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	c := &Conn{client: ssh.NewClient(conn, channels, requests)}
	go c.keepAlive()
	return c, nil
}

func passwordMethods(password provider.Secret) []ssh.AuthMethod {
	if password == "" {
		return nil
	}
	return []ssh.AuthMethod{ssh.Password(string(password)), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
		return slices.Repeat([]string{string(password)}, len(questions)), nil
	})}
}

// algorithmsFor prefers the pinned key's type: a server with several keys might show another.
func algorithmsFor(pinned string) []string {
	keyType, _, _ := strings.Cut(pinned, " ")
	switch keyType {
	case "":
		return nil
	case ssh.KeyAlgoRSA:
		return append([]string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}, ssh.SupportedAlgorithms().HostKeys...)
	}
	return append([]string{keyType}, ssh.SupportedAlgorithms().HostKeys...)
}

func (c *Conn) keepAlive() {
	closed := make(chan struct{})
	go func() {
		_ = c.client.Wait()
		close(closed)
	}()
	for {
		select {
		case <-closed:
			return
		case <-time.After(keepAlive):
			dead := time.AfterFunc(deadAfter, func() { _ = c.client.Close() })
			_, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil) // any answer will do
			dead.Stop()
		}
	}
}

// Close ends the connection.
func (c *Conn) Close() error {
	if c.via != nil {
		defer c.via.Close()
	}
	return c.client.Close()
}
