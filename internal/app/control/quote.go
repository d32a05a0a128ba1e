package control

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Quote says what an action would do, and at what price.
type Quote struct {
	Lines []*msg.Message
	// Offer is what would be taken now. It is nil if nothing is free, or if the action takes nothing.
	Offer *event.Offer
}

// In returns the quote as text in that language.
func (q Quote) In(lang msg.Lang) string { return msg.Lines(lang, q.Lines) }

func (q *Quote) add(line *msg.Message) { q.Lines = append(q.Lines, line) }

// Quote checks an action, and orders nothing. For a job it runs preflight and polls once, which may have to wait for the rate limit.
func (c *Control) Quote(ctx context.Context, action Action) (quote Quote, err error) {
	switch action, err = c.check(action); {
	case err != nil:
	case action.Work != nil:
		err = c.quoteWork(ctx, *action.Work, &quote)
	case action.Up != "":
		err = c.quoteUp(action.Up, &quote)
	default:
		err = c.quoteExtension(action, &quote)
	}
	if left, _ := c.Left(); left != nil && err == nil { // it has just been counted
		quote.add(msg.QuoteAllowance.With("left", *left))
	}
	return quote, err
}

func (c *Control) quoteWork(ctx context.Context, work app.Work, quote *Quote) error {
	j := &work.Job
	quote.add(msg.QuoteJob.With("command", cmp.Or(j.CommandLine(), "-")))
	if len(work.Trials) > 0 {
		quote.add(msg.QuoteSweep.With("count", len(work.Trials), "machines", j.Sweep.Machines))
	}
	var mu sync.Mutex
	var listed []event.Stock
	err := c.runs.Showing(func(e event.Event) {
		mu.Lock()
		defer mu.Unlock()
		switch body := e.Body.(type) {
		case *event.Offer:
			quote.Offer = body
		case *event.Poll:
			listed = append(listed, body.Stock...)
		case *event.Notice:
			if msg.WouldUseWarm.Is(body.Message) || msg.WouldSubmit.Is(body.Message) || msg.WillResume.Is(body.Message) {
				quote.add(body.Message)
			}
		}
	}).Survey(ctx, work)
	var somePrice bidding.Money
	switch {
	case msg.NothingToTake.Is(err):
		quote.add(msg.QuoteNoneFree.With())
		for _, stock := range listed {
			if price := bidding.Money(stock.Price); !price.IsZero() {
				somePrice = price
				quote.add(msg.QuoteListed.With("gpu", stock.GPU, "price", price))
			}
		}
	case err != nil:
		return err
	case quote.Offer != nil:
		somePrice = bidding.Money(quote.Offer.Price)
		quote.addMachine(quote.Offer.Machine)
	}
	quote.addLimits(&j.Request, somePrice.Currency)
	return nil
}

func (q *Quote) addMachine(m event.Machine) {
	price := bidding.Money(m.Price)
	if price.IsZero() {
		q.add(msg.QuoteUnpriced.With("gpus", m.GPUs, "gpu", m.GPU, "account", m.Account))
		return
	}
	q.add(msg.QuoteMachine.With("gpus", m.GPUs, "gpu", m.GPU, "account", m.Account, "cost", price.Cost(m.GPUs, time.Hour)))
}

// in returns the amount in that currency, if it was typed without one.
func in(currency string, amount bidding.Money) bidding.Money {
	amount.Currency = cmp.Or(amount.Currency, currency)
	return amount
}

func (q *Quote) addLimits(r *job.Request, currency string) {
	if !r.MaxPrice.IsZero() {
		q.add(msg.QuoteMaxPrice.With("price", in(currency, r.MaxPrice)))
	}
	if r.MaxTime > 0 {
		q.add(msg.QuoteMaxTime.With("duration", r.MaxTime))
	}
	if r.Budget.IsZero() {
		q.add(msg.QuoteNoBudget.With())
	} else {
		q.add(msg.QuoteBudget.With("budget", in(currency, r.Budget)))
	}
}

func (c *Control) quoteUp(name string, quote *Quote) error {
	named, err := pool.FindNamed(c.env, name)
	if err != nil {
		return err
	}
	if !named.Exists() { // a new machine would have to be rented, at a price that is not known
		return msg.MachineHasNone.With("name", name)
	}
	quote.add(msg.QuoteUp.With("name", name))
	quote.addMachine(named.Lease.Describe(named.Lease.Account))
	quote.addLimits(named.Request(), named.Lease.Currency())
	return nil
}

func (c *Control) quoteExtension(action Action, quote *Quote) error {
	found, err := c.find(action.Extends)
	if err != nil {
		return err
	}
	name, more := cmp.Or(found.job().Name, action.Extends), action.Extension
	if !more.Budget.IsZero() {
		budget := found.job().Budget
		if l := found.pool().Lease(); l != nil {
			budget = in(l.Currency(), budget)
		}
		quote.add(msg.QuoteMoreBudget.With("run", name, "amount", in(budget.Currency, more.Budget), "budget", budget))
	}
	if more.Time == 0 {
		return nil
	}
	quote.add(msg.QuoteMoreTime.With("run", name, "duration", more.Time))
	if l := found.run.Live(); l != nil && l.PerHour() > 0 {
		quote.add(msg.QuoteCosts.With("cost", bidding.Money{Amount: l.PerHour(), Currency: l.Currency()}.Cost(1, more.Time)))
	}
	return nil
}
