package model

import "cmp"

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
	next := MachineOff
	switch {
	case l.State == Closed && l.Delete:
		next = MachineDeleted
	case l.State != Closed || l.LeftOn:
		next = MachineOn
	}
	return machineMoves.apply("a machine", &m.State, next)
}
