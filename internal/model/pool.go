package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Pool gets and holds the machines for some runs. A plain run has a pool of its own, with the run's id and one lease at a time.
type Pool struct {
	ID    string    `json:"id"`
	State PoolState `json:"state"`
	// Config is the file that defines its accounts, stores and channels.
	Config string `json:"config"`
	// Markets are the accounts where it rents, and SharedAccounts its shared servers and clusters. Either may be empty.
	Markets        []string `json:"markets,omitempty"`
	SharedAccounts []string `json:"sites,omitempty"`
	// Computer is the host that it was started on, if one of those accounts stands for that host's own cards.
	Computer string `json:"computer,omitempty"`
	// Pinned is the one shared server or cluster that it may use, because the checkpoints to carry on from are there.
	Pinned *Pin `json:"pinned,omitempty"`
	// AlreadyOn lists the user's instances that were on, with GPUs, when it began.
	AlreadyOn []string `json:"already_on,omitempty"`
	// MayRestart lists those that were on without a GPU, and that the user agreed to have restarted.
	MayRestart []string `json:"may_restart,omitempty"`
	// Polls counts those of the current hunt.
	Polls int  `json:"polls"`
	Plan  Plan `json:"plan,omitzero"`

	// Allowance is its part of a budget that it shares with others.
	Allowance Allowance `json:"allowance,omitzero"`

	// Order is the latest, or nil.
	Order  *Order   `json:"-"`
	Leases []*Lease `json:"-"`
	// Tickets are as they were loaded. They are written one by one.
	Tickets []Ticket `json:"-"`
}

// TiedTo returns the only host that may drive the pool, or "" if any may. What may bill can be ended from anywhere.
func (p *Pool) TiedTo() string {
	l := p.Live()
	if runsElsewhere := l != nil && (l.Rented() || l.Host != ""); runsElsewhere || p.HasPendingOrder() || p.State == PoolClosed {
		return ""
	}
	return p.Computer
}

// Allowance is the most that a pool's leases may cost in all, under the monthly limit or a sweep's budget. Without a Reason there is none.
// It is never less than what the pool's machine has been told, so the allowances of all pools bound what can be spent with nobody watching.
type Allowance struct {
	Amount bidding.Money `json:"amount"`
	Reason *msg.Message  `json:"reason"`
}

// MayBill reports whether the pool has a rental's bill, or an order that may have made one.
func (p *Pool) MayBill() bool { return p.HasPendingOrder() || p.Live() != nil && p.Live().Bills() }

// Pin names a shared server or a cluster.
type Pin struct {
	Account string `json:"account"`
	Host    string `json:"host"`
}

// PoolState says whether a pool may still get machines.
type PoolState string

// The states of a pool.
const (
	// PoolOpen has work, and may order or queue for it.
	PoolOpen PoolState = "open"
	// PoolDraining has no more work, and only gives back what it holds.
	PoolDraining PoolState = "draining"
	PoolClosed   PoolState = "closed"
)

var poolMoves = moves[PoolState]{
	PoolOpen:     {PoolDraining},
	PoolDraining: {PoolClosed, PoolOpen},
	PoolClosed:   {PoolOpen},
}

// MoveTo changes the pool's state, if its table allows that.
func (p *Pool) MoveTo(next PoolState) error { return poolMoves.apply("a pool", &p.State, next) }

// Lease returns the latest lease, or nil.
func (p *Pool) Lease() *Lease { return last(p.Leases) }

// Live returns the latest lease unless it is closed, or nil.
func (p *Pool) Live() *Lease {
	if l := p.Lease(); l != nil && l.State != Closed {
		return l
	}
	return nil
}

// HasPendingOrder reports whether a call may have spent money without anyone knowing on what.
func (p *Pool) HasPendingOrder() bool { return p.Order != nil && p.Order.State == OrderPending }

// MayOrder reports whether the pool has work, and no machine or order that may bill.
func (p *Pool) MayOrder() bool { return p.State == PoolOpen && p.Live() == nil && !p.HasPendingOrder() }

// Committed reports whether a ticket may run the job without a further word.
func (p *Pool) Committed() bool {
	return slices.ContainsFunc(p.Tickets, func(t Ticket) bool { return t.Go && t.State != TicketOver })
}

// OrderName is the name that one of the pool's orders gives its instance.
func (p *Pool) OrderName(number int) string { return fmt.Sprintf("snipe-%s-%d", p.ID, number) }

// Owns reports whether the instance with that id and name is the pool's to delete on the user's word.
func (p *Pool) Owns(id, name string) bool {
	return p.Made(id, name) || slices.ContainsFunc(p.Leases, func(l *Lease) bool { return l.Instance == id && l.Reused })
}

// Made reports whether the instance with that id and name provably comes from one of the pool's orders.
func (p *Pool) Made(id, name string) bool {
	return strings.HasPrefix(name, "snipe-"+p.ID+"-") ||
		slices.ContainsFunc(p.Leases, func(l *Lease) bool { return l.Instance == id && l.Made() })
}
