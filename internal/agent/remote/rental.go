package remote

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/base/sshauth"
	"github.com/gpu-snipe/snipe/internal/msg"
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
	// Authorize, if set, is a public key that the machine is to admit from now on. [Link] and [Rental.Authorize] see to that.
	Authorize string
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

// Rental is an SSH connection to a rented machine.
type Rental struct {
	client *ssh.Client
	// authorize is [Target.Authorize], and hostKey the key that the machine has shown.
	authorize, hostKey string
}

// Dial logs in to a rented machine.
func Dial(ctx context.Context, dial DialFunc, target Target) (*Rental, error) {
	var shown string
	config := &ssh.ClientConfig{
		User: target.User, Auth: sshauth.Password(string(target.Password)), HostKeyAlgorithms: algorithmsFor(target.HostKey),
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
	c, err := handshake(ctx, dial, Address(target.Login), config)
	if err != nil {
		return nil, err
	}
	c.authorize, c.hostKey = target.Authorize, shown
	// Pin the key only after the login has worked: the port may still lead to another tenant's machine, which refuses the password.
	if target.HostKey == "" {
		if err := target.Pin(shown); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

func handshake(ctx context.Context, dial DialFunc, address string, config *ssh.ClientConfig) (*Rental, error) {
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
	c := &Rental{client: ssh.NewClient(conn, channels, requests)}
	go c.keepAlive()
	return c, nil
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

func (c *Rental) keepAlive() {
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

// HostKey returns the key that the machine has shown, as in known_hosts.
func (c *Rental) HostKey() string { return c.hostKey }

// preamble adds the key to authorized_keys, whose last line may lack its end. A machine that refuses still takes snipe's own logins.
func (c *Rental) preamble() string {
	if c.authorize == "" {
		return ""
	}
	return `(` + unseen + `umask 077; key=` + shell.Quote(c.authorize) + `; cd && mkdir -p .ssh && cd .ssh && ` +
		`{ grep -qF "$key" authorized_keys || printf '\n%s snipe\n' "$key" >>authorized_keys; }) </dev/null >/dev/null 2>&1; `
}

// Authorize has the machine admit [Target.Authorize], on a connection that is not going to get an agent.
func (c *Rental) Authorize(ctx context.Context) error {
	return withShell(ctx, c, ": "+binDir, func(remoteShell, []string) error { return nil }) // the folder's name tells the guard that this is no person
}

// Close implements [Host].
func (c *Rental) Close() error { return c.client.Close() }

type rentalSession struct {
	io.Reader
	io.Writer
	ssh    *ssh.Session
	stderr errorOutput
}

func (c *Rental) start(command string) (session, error) {
	opened, err := c.client.NewSession()
	if err != nil {
		return nil, err
	}
	s := &rentalSession{ssh: opened}
	opened.Stderr = &s.stderr
	var inErr, outErr error
	s.Writer, inErr = opened.StdinPipe()
	s.Reader, outErr = opened.StdoutPipe()
	return s, errors.Join(inErr, outErr, opened.Start(command))
}

func (s *rentalSession) wait() error {
	err := s.ssh.Wait()
	if err == nil {
		return &exit{0, s.stderr.take()}
	}
	if ended, ok := errors.AsType[*ssh.ExitError](err); ok && ended.Signal() == "" && ended.ExitStatus() < firstSignalStatus {
		return &exit{ended.ExitStatus(), s.stderr.take()}
	}
	return err
}

func (*rentalSession) stalled() error {
	return msg.LoginRunsNoCommands.With("detail", context.DeadlineExceeded.Error())
}

func (*rentalSession) begun() {}
