package model

import (
	"fmt"
	"path"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Lease is one stretch of holding cards on a machine. It is the only thing that bills for cards.
type Lease struct {
	Number  int        `json:"number"`
	State   LeaseState `json:"state"`
	Account string     `json:"account"`
	// Identity stands for the token with which the machine was last seen. The account's name says nothing of whose token it has.
	Identity string `json:"identity,omitempty"`
	// Ticket is the number of the ticket that it came from. It is 0 on a market.
	Ticket int `json:"ticket,omitempty"`
	Rental
	Ownership Ownership `json:"ownership"`
	// Reused is set if the machine that was powered on is one that snipe had made for an earlier lease.
	Reused bool `json:"reused,omitempty"`
	// StopAllowed lets snipe stop a machine that was on before this lease.
	StopAllowed bool      `json:"stop_allowed,omitempty"`
	Began       time.Time `json:"began"`
	Ended       time.Time `json:"ended,omitzero"`

	// SSH is the command that logs in. It is set once the machine has been seen running.
	SSH string `json:"ssh,omitempty"`
	// Volume is the only folder that outlives a stop, where the market has such.
	Volume       string `json:"volume,omitempty"`
	KeyInstalled bool   `json:"key_installed,omitempty"`
	// Used is set once work has begun on the machine.
	Used bool `json:"used,omitempty"`

	// Boot identifies the boot that snipe brought about, and StartedAt is its time by the market's clock.
	Boot      string    `json:"boot,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	// Rebooted is set once the machine is seen in another boot, which belongs to whoever began it.
	Rebooted bool `json:"rebooted,omitempty"`
	// Wakes is set if its agent starts again at each boot, so that another boot may still be this lease's.
	Wakes bool `json:"wakes,omitempty"`

	// BidAt is when the tariff last set the bid, and Ceiling how far the bid may be raised until it does again.
	BidAt   time.Time     `json:"bid_at,omitzero"`
	Ceiling bidding.Money `json:"ceiling,omitzero"`
	Meter

	Timer Timer `json:"timer,omitzero"`
	// SelfStopping is set if the agent was handed a way to end the bill.
	SelfStopping bool `json:"self_stopping,omitempty"`
	// HoldUntil is when the machine stops itself if it stays idle, as last heard. It is zero for one that is kept.
	HoldUntil time.Time `json:"hold_until,omitzero"`
	// OnlyCopy is the path for whose sake the machine was retained.
	OnlyCopy string `json:"only_copy,omitempty"`

	// TakesOver is the run whose idle lease on the same machine this one is to replace. It is cleared once that lease is closed.
	TakesOver string `json:"takes_over,omitempty"`
	// Limit is what is left of the limits of the earlier runs that kept the machine on.
	Limit Limit `json:"limit,omitzero"`

	Ending
}

// Limit is a time at which a machine is stopped, whatever runs there. Without a Reason there is no such time.
type Limit struct {
	At     time.Time    `json:"at"`
	Reason *msg.Message `json:"reason"`
}

// Ending is why a lease is given up, and what becomes of its machine.
type Ending struct {
	// Rejected is set for a bad machine, and TooDear if its fault was its price.
	Rejected bool `json:"rejected,omitempty"`
	TooDear  bool `json:"too_dear,omitempty"`
	// Lost is set if the machine went away, never came, or was left for a cheaper one, and the pool goes on without it.
	Lost bool `json:"lost,omitempty"`
	// Evicted is set if the market provably took the machine while it was at work.
	Evicted bool `json:"evicted,omitempty"`
	// LeftOn is set if the lease was closed with its machine running.
	LeftOn bool `json:"left_on,omitempty"`
	// HandedTo is the run that has taken such a machine over, if any.
	HandedTo string `json:"handed_to,omitempty"`
	// Delete is set if the machine is to be deleted once it is off. On a closed lease, it has been.
	Delete bool `json:"delete,omitempty"`
	// CleanupDue is set if the lease was closed by a command that only reads. The market's timer may then still be set,
	// and the key to the machine's secrets may still be in the store.
	CleanupDue bool `json:"cleanup_due,omitempty"`
}

// Timer is what snipe knows of the market's shutdown timer.
type Timer struct {
	// UsersOwn is set if the user had set it. snipe then leaves it alone.
	UsersOwn bool `json:"users_own,omitempty"`
	// MayBeSet is set from the call that sets it until one has cleared it. Until is its time, once a call has been answered.
	MayBeSet bool      `json:"may_be_set,omitempty"`
	Until    time.Time `json:"until,omitzero"`
	// BehindLimit is set if it stands just past the user's own limit, and is to stay while the machine is on.
	BehindLimit bool `json:"behind_limit,omitempty"`
}

// MayFire reports whether a timer that snipe set may still be waiting.
func (t Timer) MayFire(now time.Time) bool {
	return t.MayBeSet && (t.Until.IsZero() || now.Before(t.Until))
}

// LeaseState is where a lease stands.
type LeaseState string

// The states of a lease, in their usual order.
const (
	// Copying is a clone whose disks the market has yet to show whole.
	Copying    LeaseState = "copying"
	Booting    LeaseState = "booting"
	Connecting LeaseState = "connecting"
	Verifying  LeaseState = "verifying"
	// Ready has cards that work, and an attempt that uses them.
	Ready LeaseState = "ready"
	// Idle is left on for its owner.
	Idle     LeaseState = "idle"
	Stopping LeaseState = "stopping"
	// Retained is left on because a stop would erase the only copy of something.
	Retained LeaseState = "retained"
	Closed   LeaseState = "closed"
)

// Every open lease may be stopped, and may be found off and closed.
var leaseMoves = moves[LeaseState]{
	Copying:    {Booting, Stopping, Closed},
	Booting:    {Connecting, Stopping, Closed},
	Connecting: {Verifying, Ready, Stopping, Closed},
	Verifying:  {Ready, Stopping, Closed},
	Ready:      {Idle, Stopping, Closed},
	Idle:       {Stopping, Closed},
	Stopping:   {Idle, Retained, Closed},
	Retained:   {Stopping, Closed},
}

// Starting reports whether a lease in this state is on its way to being ready.
func (s LeaseState) Starting() bool {
	return s == Copying || s == Booting || s == Connecting || s == Verifying
}

// Kept reports whether a lease in this state is left on with no work.
func (s LeaseState) Kept() bool { return s == Idle || s == Retained }

// Ownership is what gives snipe a say over a machine.
type Ownership string

// The kinds of ownership.
const (
	Created   Ownership = "created"    // may be stopped and deleted
	Cloned    Ownership = "cloned"     // has the user's data: may be stopped, and is deleted only on their word
	PoweredOn Ownership = "powered_on" // may be stopped
	Inherited Ownership = "inherited"  // an earlier lease had left it on; may be stopped after a job
	Borrowed  Ownership = "borrowed"   // was on already; stopped only on the user's word
	Guest     Ownership = "guest"      // another run holds it, and has its bill and its stop
	Shared    Ownership = "shared"     // a server or a cluster's node; never stopped
)

// Rented reports whether the machine is a market's.
func (l *Lease) Rented() bool { return l.Ticket == 0 }

// Bills reports whether this lease has a rental's bill.
func (l *Lease) Bills() bool { return l.Rented() && l.Ownership != Guest }

// Off reports whether the machine is known to be off.
func (l *Lease) Off() bool { return !l.OffSince.IsZero() }

// Made reports whether this lease's order brought the machine into being.
func (l *Lease) Made() bool { return l.Ownership == Created || l.Ownership == Cloned }

// Disposable reports whether the machine is one that snipe has made for this work, and not the user's own or a copy of that.
func (l *Lease) Disposable() bool { return l.Ownership == Created || l.Reused }

// StartedByUs reports whether this lease's own order began the machine's present boot.
func (l *Lease) StartedByUs() bool { return !l.Rebooted && (l.Made() || l.Ownership == PoweredOn) }

// MayStop reports whether the machine is snipe's to stop. Cards that failed their check on a machine that
// was already on may be in use by its owner.
func (l *Lease) MayStop() bool {
	return l.StartedByUs() || l.StopAllowed && !l.Rebooted && !l.Rejected
}

// Folder names the agent's folder for this lease of that pool.
func (l *Lease) Folder(pool string) string {
	if !l.Rented() {
		return TicketFolder(pool, l.Ticket)
	}
	return fmt.Sprintf("%s-%d", pool, l.Number)
}

// AgentRoot is where a rented machine keeps the agent's folders, relative to the home folder. They must outlive a stop,
// but hold secrets, so they stay off a volume outside it: that is the user's own, and other machines may share it.
func (l *Lease) AgentRoot() string {
	if path.IsAbs(l.Volume) {
		return ".snipe"
	}
	return path.Join(l.Volume, ".snipe")
}
