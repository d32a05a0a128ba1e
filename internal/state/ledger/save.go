package ledger

import (
	"cmp"
	"database/sql"
	"errors"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// refusalsKept bounds the refused orders of a pool on a market where every poll is an order.
const refusalsKept = 500

// Save writes the run and its pool, the latest order, lease and attempt, and the events: all or none.
// Only the holder of the run's lock may call it.
func (l *Ledger) Save(s *model.State, events ...event.Event) error {
	write := l.write
	// The polls of 200 hunts must not hold up an order.
	if len(events) == 1 && events[0].Body.Type() == "poll" && s.Pool.Order == nil {
		write = l.writeLightly
	}
	if len(s.Pool.Leases) > 0 && s.Live() == nil {
		l.Files().dropLogin(s.ID)
	}
	s.Pool.ID = cmp.Or(s.Pool.ID, s.ID)
	err := write(func(tx *sql.Tx) error {
		if err := writePool(tx, &s.Pool); err != nil {
			return err
		}
		return errors.Join(writeRun(tx, s), insertEvents(tx, events))
	})
	if err != nil {
		return err
	}
	return l.keepEnding(s, events)
}

func writePool(tx *sql.Tx, p *model.Pool) error {
	err := execWithRecord(tx, p, `INSERT INTO pools (id, record) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record`, p.ID)
	if err == nil && p.Order != nil {
		err = writeOrder(tx, p.ID, p.Order)
	}
	if lease := p.Lease(); err == nil && lease != nil {
		err = writeLease(tx, p.ID, lease)
	}
	return err
}

func writeOrder(tx *sql.Tx, pool string, order *model.Order) error {
	err := execWithRecord(tx, order, `INSERT OR REPLACE INTO orders (pool, number, record) VALUES (?, ?, ?)`, pool, order.Number)
	if err == nil && order.Number > refusalsKept {
		_, err = tx.Exec(`DELETE FROM orders WHERE pool = ? AND number = ? AND record ->> 'state' = ?`, pool, order.Number-refusalsKept, model.OrderRefused)
	}
	return err
}

func writeRun(tx *sql.Tx, s *model.State) error {
	err := execWithRecord(tx, s.Run, `INSERT INTO runs (id, pool, name, schedule, sweep, trial, open, run) VALUES (?, ?, ?, nullif(?, ''), nullif(?, ''), ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET open = excluded.open, run = excluded.run`, s.ID, s.Pool.ID, s.Name, s.Job.Firing.Schedule, s.Job.InSweep.ID, s.Job.IsTrial(), s.Closed.IsZero())
	if a := s.Attempt(); err == nil && a != nil {
		err = execWithRecord(tx, a, `INSERT OR REPLACE INTO attempts (run, number, attempt) VALUES (?, ?, ?)`, s.ID, a.Number)
	}
	return err
}

// SaveLease writes any of a pool's leases. Only the holder of the pool's lock may call it.
func (l *Ledger) SaveLease(pool string, lease *model.Lease) error {
	return l.write(func(tx *sql.Tx) error { return writeLease(tx, pool, lease) })
}

// writeLease also keeps the machine's record up, whenever the lease has changed its state or had the machine deleted.
func writeLease(tx *sql.Tx, pool string, lease *model.Lease) error {
	var before model.Lease
	err := tx.QueryRow(`SELECT record FROM leases WHERE pool = ? AND number = ?`, pool, lease.Number).Scan(record{&before})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if changed := before.State != lease.State || before.Delete != lease.Delete; changed && lease.Bills() {
		if err := followLease(tx, pool, lease); err != nil {
			return err
		}
	}
	return execWithRecord(tx, lease, `INSERT OR REPLACE INTO leases (pool, number, instance, record) VALUES (?, ?, ?, ?)`, pool, lease.Number, lease.Instance)
}

// SaveTicket writes one ticket with the events, all or none. Only the holder of the pool's lock may call it.
func (l *Ledger) SaveTicket(pool string, ticket model.Ticket, events ...event.Event) error {
	return l.write(func(tx *sql.Tx) error {
		return errors.Join(writeTicket(tx, pool, ticket), insertEvents(tx, events))
	})
}

func writeTicket(tx *sql.Tx, pool string, ticket model.Ticket) error {
	return execWithRecord(tx, ticket, `INSERT OR REPLACE INTO tickets (pool, number, record) VALUES (?, ?, ?)`, pool, ticket.Number)
}
