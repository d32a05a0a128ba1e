// Package queue gets cards on shared servers and clusters. At each such place snipe takes a ticket and starts an agent, which waits in the queue.
// A pool can wait in several places, and its job runs in the first that gets cards.
package queue

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/provider"
)

// Work is what a place has to ask of the pool, which knows the job. Places call it side by side.
type Work interface {
	// Want is the request for cards on a shared server, and Batch that on a cluster.
	Want(shared account.SharedAccount) gpu.Want
	Batch(shared account.SharedAccount, scheduler provider.Scheduler) provider.Batch
	// CheckRoom refuses a place whose disk cannot take the job's files.
	CheckRoom(ctx context.Context, shared account.SharedAccount, client agent.Client) error
	// Fit completes a spec for a place.
	Fit(spec protocol.Spec, shared account.SharedAccount, facts protocol.Facts) protocol.Spec
	// Send sends the job's files to dir.
	Send(ctx context.Context, shared account.SharedAccount, client agent.Client, dir string) error
	// Attend is called while a ticket that has been told to go waits for its cards. It goes on in the background until stop is called.
	Attend(ctx context.Context, ticket model.Ticket, client agent.Client) (stop func())
}

// admission is how a place hands out its cards: through snipe's own queue on a shared server, or through a cluster's scheduler.
type admission interface {
	// validate refuses a place that can never serve the request.
	validate(ctx context.Context) error
	// enqueue takes a ticket that is not queued yet as far as the queue. It may be repeated.
	enqueue(ctx context.Context, spec protocol.Spec) error
	// whileQueued is called when a waiting agent has nothing to say. It returns a [lapsed] if the ticket will get no cards.
	whileQueued(ctx context.Context, update protocol.Update, r Rules) error
	// whileRunning returns an error if the agent of a ticket that has cards no longer runs.
	whileRunning(ctx context.Context, client agent.Client, update protocol.Update) (gone error)
	// cancel makes sure that the ticket's agent is not started again.
	cancel(ctx context.Context) error
	// reset forgets what was learned of the ticket's last turn.
	reset()
}

// Place is a pool's standing at one shared server or cluster. Places work side by side, each used by one goroutine at a time.
// Each writes only its own ticket.
type Place struct {
	account.SharedAccount
	// Ticket is the latest, or nil.
	Ticket *model.Ticket
	// Dropped is why the place cannot serve, once that is known.
	Dropped error

	*common
	admission admission
	link      agent.Link
	validated bool
	// toldGo is set once this process has delivered the recorded go to the ticket's agent.
	toldGo bool
	// withdrawing is set while the ticket is withdrawn in the background.
	withdrawing bool
}

func newPlace(shared account.SharedAccount, c *common) *Place {
	p := &Place{SharedAccount: shared, common: c}
	if shared.IsCluster() {
		p.admission = &cluster{Place: p}
	} else {
		p.admission = server{p}
	}
	return p
}

func (p *Place) hasOpenTicket() bool { return p.Ticket != nil && p.Ticket.State != model.TicketOver }

func (p *Place) save(state model.TicketState, events ...event.Event) {
	if state != p.Ticket.State {
		p.Ticket.State, p.Ticket.Since = state, p.env.Now()
	}
	p.log.CheckWrite(p.env.Ledger.SaveTicket(p.poolID, *p.Ticket, events...))
	p.log.Show(events...)
}

// Reach returns a client for the ticket's folder, on the place's own connection.
func (p *Place) Reach(ctx context.Context) (_ agent.Client, err error) {
	if p.link == nil {
		p.link, err = p.env.Reach(ctx, p.SharedAccount, p.log.Upload("snipe"))
	}
	return p.client(), err
}

// Connected returns the client of the place's own connection, if that is open.
func (p *Place) Connected() (agent.Client, bool) { return p.client(), p.link != nil }

// Disconnect closes the place's own connection, if it is open.
func (p *Place) Disconnect() {
	if p.link != nil {
		_ = p.link.Close() // it may be broken already
		p.link = nil
	}
}

func (p *Place) client() agent.Client { return p.clientOn(p.link) }

func (p *Place) clientOn(link agent.Link) agent.Client {
	client := agent.Client{Link: link, Batch: p.IsCluster()}
	if p.IsCluster() {
		client.Beat = p.Poll()
	}
	if p.IsThisComputer() {
		client.Root = p.env.Ledger.Home()
	}
	if p.Ticket != nil {
		client.Folder = model.TicketFolder(p.poolID, p.Ticket.Number)
	}
	return client
}

// Validate refuses a place that can never serve the job.
func (p *Place) Validate(ctx context.Context) error {
	client, err := p.Reach(ctx)
	if err != nil || p.validated {
		return err
	}
	if err := p.admission.validate(ctx); err != nil {
		return err
	}
	err = p.work.CheckRoom(ctx, p.SharedAccount, client)
	p.validated = err == nil
	return err
}

// Explain says where an error happened, and keeps its exit status.
func (p *Place) Explain(err error) error {
	switch msg.From(err).Status() {
	case msg.StatusUsage:
		return msg.SharedCannot.With("place", p, "detail", err)
	case msg.StatusFailed:
		return msg.SharedFailed.With("place", p, "detail", err)
	}
	return err
}

// LetGo tells the ticket's agent to run the job. It records that first, because no other place may be tried once the job may have begun.
// If it is recorded already, LetGo makes sure that the agent has got it.
func (p *Place) LetGo(ctx context.Context, client agent.Client) error {
	if !p.Ticket.Go {
		p.Ticket.Go, p.toldGo = true, false
		if err := p.env.Ledger.SaveTicket(p.poolID, *p.Ticket); err != nil {
			p.Ticket.Go = false
			return ledger.WriteFailure(err)
		}
	}
	if p.toldGo {
		return nil
	}
	err := client.Ask(ctx, protocol.Go)
	p.toldGo = err == nil
	return err
}

// ToldGo reports whether this process knows that the ticket's agent has been told to go.
func (p *Place) ToldGo() bool { return p.toldGo }

// withdraw ends the ticket. From the first call that succeeds, it cannot begin a job.
func (p *Place) withdraw(ctx context.Context) error {
	if !p.hasOpenTicket() {
		return nil
	}
	client, err := p.Reach(ctx)
	if err != nil {
		return err
	}
	if err := client.Ask(ctx, protocol.Stop); err != nil {
		return err
	}
	if err := p.admission.cancel(ctx); err != nil {
		return err
	}
	p.save(model.TicketOver)
	return nil
}

// CloseTicket records that the ticket is over, without a call. That is for one whose agent has ended or will end by itself.
func (p *Place) CloseTicket() {
	if p.hasOpenTicket() {
		p.save(model.TicketOver)
	}
}
