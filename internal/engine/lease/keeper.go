package lease

import (
	"context"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/engine/journal"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// SSHTimeout is how long a machine that is shown as running may refuse SSH before its job has begun.
	SSHTimeout = 5 * time.Minute
	// Forever is the timeout for a running job, whose silence the backend judges.
	Forever = time.Duration(-1)
)

// Keeper keeps the connection to one lease's machine.
type Keeper struct {
	Backend
	log *journal.Journal
	// client has no link while there is no connection.
	client agent.Client
}

// NewKeeper returns a keeper. client is a connection that is open already, or zero.
func NewKeeper(backend Backend, log *journal.Journal, client agent.Client) *Keeper {
	return &Keeper{Backend: backend, log: log, client: client}
}

// Call calls do, on a new connection each time that one breaks. It gives up on a permanent
// failure, when the backend finds the machine gone, or after timeout without progress.
func (k *Keeper) Call(ctx context.Context, timeout time.Duration, do func(agent.Client) error) error {
	for out := new(Outage); ; {
		began := time.Now()
		err := k.try(ctx, out, do)
		if err == nil || ctx.Err() != nil || step.Permanent(err) {
			return err
		}
		_, justBroke := k.Client()
		k.Disconnect()
		first := out.note(justBroke && time.Since(began) > time.Minute)
		if _, expected := errors.AsType[NotUpYet](err); justBroke || first && !expected {
			k.log.Warn(msg.ConnectionLost.With("detail", err))
		}
		if timeout != Forever && time.Since(out.Since) >= timeout {
			return msg.Unreachable.With("duration", timeout, "detail", err)
		}
		if err := k.Pause(ctx, out, justBroke); err != nil {
			return err
		}
	}
}

func (k *Keeper) try(ctx context.Context, out *Outage, do func(agent.Client) error) error {
	if k.client.Link == nil {
		client, err := k.Connect(ctx, out)
		if err != nil {
			return err
		}
		k.client = client
	}
	return do(k.client)
}

// Client returns the open connection, if there is one.
func (k *Keeper) Client() (client agent.Client, connected bool) {
	return k.client, k.client.Link != nil
}

// HandBack returns the connection, which may be nil, and forgets it without closing it.
func (k *Keeper) HandBack() agent.Link {
	link := k.client.Link
	k.client = agent.Client{}
	return link
}

// Disconnect closes the connection, if there is one.
func (k *Keeper) Disconnect() {
	if link := k.HandBack(); link != nil {
		_ = link.Close() // it may be broken already
	}
}
