package queue

import (
	"cmp"
	"context"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/provider"
)

// Turn is a ticket's time with its cards. It is the [lease.Backend] of a shared server or a cluster.
type Turn struct {
	*Place
	Lease *model.Lease
}

// NewLease returns the lease of a ticket whose agent has just reported its cards, and the event that tells of it.
// The lease's number is at least minNumber.
func (p *Place) NewLease(update protocol.Update, minNumber int) (*model.Lease, *event.Acquired) {
	verified, _ := update.Event.Body.(*event.Verified)
	acquired := verified.Acquired(p.Account)
	if p.Host != "" && !p.IsCluster() {
		acquired.Instance, acquired.SSH = p.Host, remote.CommandLineFor(p.Host)
	}
	p.Ticket.Won = true
	p.admission.reset()
	p.save(p.Ticket.State)
	return &model.Lease{
		Number: max(update.Event.Attempt, minNumber), State: model.Verifying, Account: p.Account, Ticket: p.Ticket.Number, Ownership: model.Shared,
		Rental: model.Rental{Instance: acquired.Instance, Host: p.Host, GPU: acquired.GPU, GPUs: acquired.GPUs},
		Began:  update.Event.Time, SSH: acquired.SSH,
	}, acquired
}

// Lend returns a client on the place's connection, which may be closed, and leaves the place without one.
func (p *Place) Lend() agent.Client {
	client := p.client()
	p.link = nil
	return client
}

// TakeBack makes a link, which may be nil, the place's own connection.
func (p *Place) TakeBack(link agent.Link) {
	p.Disconnect()
	p.link = link
}

// Connect implements [lease.Backend].
func (t Turn) Connect(ctx context.Context, _ *lease.Outage) (agent.Client, error) {
	link, err := t.env.Reach(ctx, t.SharedAccount, t.log.Upload("snipe"))
	return t.clientOn(link), err
}

// Pause implements [lease.Backend].
func (Turn) Pause(ctx context.Context, out *lease.Outage, _ bool) error {
	return clock.Sleep(ctx, out.Pause)
}

// Tend implements [lease.Backend].
func (t Turn) Tend(ctx context.Context, client agent.Client, update protocol.Update) error {
	if update.Event != nil && update.Event.Attempt > t.Lease.Number { // the scheduler has restarted the job, and the last agent reported no end
		return JobLeft{Job: provider.Job{State: provider.JobEvicted, Status: "requeued"}}
	}
	return t.admission.whileRunning(ctx, client, update)
}

// Release implements [lease.Backend]. The ticket stays open, because it may be given cards again.
func (t Turn) Release(context.Context) error {
	t.admission.reset()
	t.save(t.Ticket.State)
	t.Lease.Ended = cmp.Or(t.Lease.Ended, t.env.Now())
	t.log.MoveLease(model.Closed)
	t.log.Commit()
	return nil
}
