// Package tunnel forwards ports of this computer to a machine, and connects again when the connection breaks.
//
// The agent makes the connections at the far end. So one login serves them all on any system, also where the SSH server forwards nothing.
package tunnel

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Session is one connection to the machine.
type Session struct {
	agent.Client
	// Addresses are where the ports lead, as the machine sees them, in the order of [Tunnel.Ports].
	Addresses []string
}

// Tunnel keeps ports forwarded.
type Tunnel struct {
	// Machine is what messages call it.
	Machine string
	Ports   []net.Listener
	// Connect makes a new session. Permanent reports whether an error of its would come again.
	Connect   func(context.Context) (Session, error)
	Permanent func(error) bool
	Say       func(*msg.Message)
}

const (
	// A session that has given no sign of life for deadAfter is given up. SSH's own keep-alive takes minutes to notice that a laptop has slept.
	pingEvery = 5 * time.Second
	deadAfter = 20 * time.Second
	maxRetry  = 30 * time.Second
)

// arrival is a connection to the port of that index.
type arrival struct {
	net.Conn
	port int
}

// Run forwards, beginning with that session, until the context ends or the machine is gone for good. It closes the ports.
// A connection that comes between two sessions waits for the next.
func (t Tunnel) Run(ctx context.Context, session Session) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	arrivals := make(chan arrival)
	for i, port := range t.Ports {
		defer port.Close()
		go accept(ctx, port, i, arrivals)
	}
	for {
		t.serve(ctx, session, arrivals)
		if ctx.Err() != nil {
			return nil
		}
		t.Say(msg.TunnelBroken.With("name", t.Machine))
		var err error
		if session, err = t.reconnect(ctx); errors.Is(err, context.Canceled) {
			return nil
		} else if err != nil {
			return err
		}
		t.Say(msg.TunnelBack.With("name", t.Machine))
	}
}

func accept(ctx context.Context, port net.Listener, index int, arrivals chan<- arrival) {
	for ctx.Err() == nil {
		conn, err := port.Accept()
		if err != nil { // closed, or out of descriptors for the moment
			_ = clock.Sleep(ctx, time.Second)
			continue
		}
		select {
		case arrivals <- arrival{conn, index}:
		case <-ctx.Done():
			_ = conn.Close()
		}
	}
}

func (t Tunnel) reconnect(ctx context.Context) (Session, error) {
	pauses := backoff.NewExponentialBackOff(backoff.WithMaxInterval(maxRetry), backoff.WithMaxElapsedTime(0))
	return backoff.RetryWithData(func() (Session, error) {
		session, err := t.Connect(ctx)
		if err != nil && ctx.Err() == nil && t.Permanent(err) {
			err = backoff.Permanent(err)
		}
		return session, err
	}, backoff.WithContext(pauses, ctx))
}

// serve forwards connections until the session breaks, and closes it.
func (t Tunnel) serve(ctx context.Context, session Session, arrivals <-chan arrival) {
	ctx, broken := context.WithCancel(ctx)
	defer broken()
	defer session.Link.Close()
	watchdog := time.AfterFunc(deadAfter, broken)
	defer watchdog.Stop()
	alive := func() { watchdog.Reset(deadAfter) }
	go func() {
		defer broken()
		for clock.Sleep(ctx, pingEvery) == nil {
			if _, err := session.Hello(ctx, ""); err != nil && !errors.Is(err, context.DeadlineExceeded) {
				return
			}
			alive()
		}
	}()

	var refused atomic.Bool // a browser asks many times, and the user is told once
	forward := func(conn arrival) {
		defer conn.Close()
		address := session.Addresses[conn.port]
		// On a slow link a download may keep a ping waiting, so its bytes count too.
		err := session.Dial(ctx, address, conn, &transfer.Meter{W: conn, Progress: func(int64) { alive() }})
		_, failed := errors.AsType[*agent.CallError](err)
		if told := refused.Swap(failed); failed && !told {
			t.Say(msg.PortRefused.With("name", t.Machine, "address", address, "detail", err))
		}
	}
	for {
		select {
		case conn := <-arrivals:
			go forward(conn)
		case <-ctx.Done():
			return
		}
	}
}
