package ledger

import (
	"cmp"
	"database/sql"
	"errors"
	"time"

	"github.com/gpu-snipe/snipe/internal/model"
)

const selectMachine = `SELECT record FROM machines WHERE account = ? AND instance = ?`

// Machine returns what is known of an instance. It returns the zero value for one that snipe has never held.
func (l *Ledger) Machine(account, instance string) (model.Machine, error) {
	return scanMachine(l.db.QueryRow(selectMachine, account, instance))
}

func scanMachine(row *sql.Row) (machine model.Machine, err error) {
	if err = row.Scan(record{&machine}); errors.Is(err, sql.ErrNoRows) {
		return machine, nil
	}
	return machine, err
}

func followLease(tx *sql.Tx, pool string, lease *model.Lease) error {
	machine, err := scanMachine(tx.QueryRow(selectMachine, lease.Account, lease.Instance))
	if err != nil {
		return err
	}
	if machine.Follow(pool, lease) != nil { // the market has given a deleted machine's id to another
		machine = model.Machine{}
		err = machine.Follow(pool, lease)
	}
	return cmp.Or(err, writeMachine(tx, machine))
}

func writeMachine(tx *sql.Tx, machine model.Machine) error {
	return execWithRecord(tx, machine, `INSERT OR REPLACE INTO machines (account, instance, record) VALUES (?, ?, ?)`, machine.Account, machine.Instance)
}

// Machines returns those that are not known to be deleted, in the order in which they last changed.
func (l *Ledger) Machines() ([]model.Machine, error) {
	return records[model.Machine](l, `SELECT record FROM machines WHERE record ->> 'state' != ? ORDER BY rowid`, model.MachineDeleted)
}

// RunsOn returns the runs that have had a lease on an instance, newest first.
func (l *Ledger) RunsOn(instance string) ([]model.State, error) {
	return l.states(`WHERE pool IN (SELECT pool FROM leases WHERE instance = ?) ORDER BY seq DESC`, instance)
}

// RunsThatCloned returns the runs that have made a clone on an account, newest first.
func (l *Ledger) RunsThatCloned(account string) ([]model.State, error) {
	return l.states(`WHERE pool IN (SELECT record ->> 'made_by' FROM machines WHERE account = ? AND record ->> 'origin' = ?) ORDER BY seq DESC`, account, model.Cloned)
}

// ChangeMachine changes the record of a machine that snipe has held, in one transaction. Any process may call it.
func (l *Ledger) ChangeMachine(account, instance string, change func(*model.Machine) error) error {
	return l.write(func(tx *sql.Tx) error {
		machine, err := scanMachine(tx.QueryRow(selectMachine, account, instance))
		if err != nil || machine.State == "" {
			return err
		}
		if err := change(&machine); err != nil {
			return err
		}
		return writeMachine(tx, machine)
	})
}

// Stops returns the times for which the disks of stopped machines have billed.
func (l *Ledger) Stops() ([]model.Stop, error) {
	return records[model.Stop](l, `SELECT json_set(stop.value, '$.account', machines.account) FROM machines, json_each(machines.record, '$.stops') AS stop`)
}

// LeasesSince returns the leases that may have billed since that time.
func (l *Ledger) LeasesSince(at time.Time) ([]*model.Lease, error) {
	return records[*model.Lease](l, `SELECT record FROM leases WHERE record ->> 'ownership' != ? AND coalesce(unixepoch(record ->> 'ended'), ?2) >= ?2`, model.Guest, at.Unix())
}
