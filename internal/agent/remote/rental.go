package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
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

// Rental is an SSH connection to a rented machine.
type Rental struct{ client *ssh.Client }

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
