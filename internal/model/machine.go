package model

import (
	"cmp"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
)

// Machine is an instance that snipe has held. It outlives its leases and their runs.
type Machine struct {
	Account  string       `json:"account"`
	Instance string       `json:"instance"`
	State    MachineState `json:"state"`
	// Identity stands for the token with which it was last seen.
	Identity string `json:"identity,omitempty"`
	// Origin is Created or Cloned if snipe made the machine, and MadeBy is then the pool that did.
	Origin Ownership `json:"origin,omitempty"`
	MadeBy string    `json:"made_by,omitempty"`
	// DiskPrice is what the disk of a machine that snipe made costs an hour, and Stops are the times for which it has billed between leases.
	DiskPrice bidding.Money `json:"disk_price,omitzero"`
	Stops     []Stop        `json:"stops,omitempty"`
}

// Stop is a time between two leases in which a machine's disk bills.
type Stop struct {
	// Pool is the one whose lease it follows, and GPU that lease's model.
	Pool string `json:"pool"`
	GPU  string `json:"gpu"`
	// Account is its machine's. It is not stored with the stop, and only the ledger's list of all stops has it.
	Account string        `json:"account,omitempty"`
	Price   bidding.Money `json:"price"`
	From    time.Time     `json:"from"`
	// Until is zero while it lasts. AtMost is set if the disk was deleted at an unknown time before that.
	Until  time.Time `json:"until,omitzero"`
	AtMost bool      `json:"at_most,omitempty"`
}

// AsLease returns a lease that costs what the stop does, and has no time on any card.
func (s Stop) AsLease() *Lease {
	return &Lease{Account: s.Account, Rental: Rental{GPU: s.GPU, Extra: s.Price}, Began: s.From, Ended: s.Until, Meter: Meter{OffSince: s.From, AtMost: s.AtMost}}
}

// MachineState is what snipe last knew of a machine.
type MachineState string

// The states of a machine.
const (
	MachineOn      MachineState = "on"
	MachineOff     MachineState = "off"
	MachineDeleted MachineState = "deleted"
)

var machineMoves = moves[MachineState]{
	MachineOn:  {MachineOff, MachineDeleted},
	MachineOff: {MachineOn, MachineDeleted},
}

// Follow brings the machine's record in line with a lease of that pool on it, which has just changed.
func (m *Machine) Follow(pool string, l *Lease) error {
	if m.State == "" {
		m.Account, m.Instance, m.State = l.Account, l.Instance, MachineOn
	}
	m.Identity = cmp.Or(l.Identity, m.Identity)
	if l.Made() {
		m.Origin, m.MadeBy = l.Ownership, pool
	}
	if (l.Made() || l.Reused) && l.GPUs > 0 { // without cards, the extra price is the whole machine's
		m.DiskPrice = l.Extra
	}
	switch {
	case l.State == Closed && l.Delete:
		return m.MarkDeleted(l.Ended, false)
	case l.State != Closed || l.LeftOn:
		m.endStop(l.Began, false)
		return machineMoves.apply("a machine", &m.State, MachineOn)
	}
	m.BeginStop(pool, l.GPU, l.Ended)
	return machineMoves.apply("a machine", &m.State, MachineOff)
}

// MarkDeleted records that the machine was deleted at that time, or at most then.
func (m *Machine) MarkDeleted(at time.Time, atMost bool) error {
	m.endStop(at, atMost)
	return machineMoves.apply("a machine", &m.State, MachineDeleted)
}

// BeginStop has the disk counted from that time on, unless it is free or is being counted.
func (m *Machine) BeginStop(pool, gpu string, at time.Time) {
	if !m.DiskPrice.IsZero() && !m.DiskBills() {
		m.Stops = append(m.Stops, Stop{Pool: pool, GPU: gpu, Price: m.DiskPrice, From: at})
	}
}

// DiskBills reports whether the machine is stopped with a disk that is being counted.
func (m *Machine) DiskBills() bool { return len(m.Stops) > 0 && m.Stops[len(m.Stops)-1].Until.IsZero() }

func (m *Machine) endStop(at time.Time, atMost bool) {
	if m.DiskBills() {
		stop := &m.Stops[len(m.Stops)-1]
		stop.Until, stop.AtMost = clock.Later(at, stop.From), atMost
	}
}
