package ledger

import (
	"database/sql"
	"errors"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// A sweep's trials are runs too, but its own to drive and to list. They are found only by their ids, names and machines.

// Find returns the run with that id, or the latest of that name, or the latest of all if ref is empty.
// A fetch or a renewal that is over does not count as the latest, unless there is no other run.
func (l *Ledger) Find(ref string) (*model.State, error) {
	const chore = `NOT open AND (run ->> '$.job.fetches' IS NOT NULL OR run ->> '$.job.renews' IS NOT NULL)`
	var states []model.State
	var err error
	if ref == "" {
		states, err = l.states(`WHERE NOT trial AND NOT (` + chore + `) ORDER BY seq DESC LIMIT 1`)
	}
	if len(states) == 0 && err == nil {
		states, err = l.states(`WHERE ?1 IN (id, name, '') ORDER BY id = ?1 DESC, seq DESC LIMIT 1`, ref)
	}
	switch {
	case err != nil:
		return nil, err
	case len(states) > 0:
		return &states[0], nil
	case ref == "":
		return nil, msg.NoRuns.With()
	}
	return nil, msg.UnknownRun.With("run", ref)
}

// Named returns the runs of that name, newest first.
func (l *Ledger) Named(name string) ([]model.State, error) {
	return l.states(`WHERE name = ? ORDER BY seq DESC`, name)
}

// OfCaller returns the runs that a caller has asked for, with those that have held its sweeps' machines.
func (l *Ledger) OfCaller(name string) ([]model.State, error) {
	return l.states(`WHERE NOT trial AND run ->> '$.job.caller.name' = ? ORDER BY seq DESC`, name)
}

// LastScheduled returns the latest run that a schedule has made, or nil.
func (l *Ledger) LastScheduled(schedule string) (*model.State, error) {
	states, err := l.states(`WHERE schedule = ? ORDER BY seq DESC LIMIT 1`, schedule)
	if err != nil || len(states) == 0 {
		return nil, err
	}
	return &states[0], nil
}

// OpenIDs returns the ids of the open runs, oldest first.
func (l *Ledger) OpenIDs() ([]string, error) {
	return query(l, func(rows *sql.Rows, id *string) error { return rows.Scan(id) }, `SELECT id FROM runs WHERE open = 1 AND NOT trial ORDER BY seq`)
}

// Recent returns every open run and the n latest, newest first.
func (l *Ledger) Recent(n int) ([]model.State, error) {
	return l.states(`WHERE open AND NOT trial OR seq IN (SELECT seq FROM runs WHERE NOT trial ORDER BY seq DESC LIMIT ?) ORDER BY seq DESC`, n)
}

// All returns every run, newest first.
func (l *Ledger) All() ([]model.State, error) { return l.states(`WHERE NOT trial ORDER BY seq DESC`) }

// Before returns the n closed runs that began before the one with that id, newest first.
func (l *Ledger) Before(id string, n int) ([]model.State, error) {
	return l.states(`WHERE NOT trial AND NOT open AND seq < (SELECT seq FROM runs WHERE id = ?) ORDER BY seq DESC LIMIT ?`, id, n)
}

// After returns the n runs that began after the one with that id, or the first n if id is empty, oldest first.
func (l *Ledger) After(id string, n int) ([]model.State, error) {
	return l.states(`WHERE NOT trial AND seq > coalesce((SELECT seq FROM runs WHERE id = ?), 0) ORDER BY seq LIMIT ?`, id, n)
}

func (l *Ledger) states(where string, args ...any) ([]model.State, error) {
	if err := l.catchUp(); err != nil {
		return nil, err
	}
	states, err := query(l, func(rows *sql.Rows, s *model.State) error {
		return rows.Scan(record{&s.Run}, record{&s.Pool}, &s.StopRequested, &s.MayErase)
	}, `SELECT run, (SELECT record FROM pools WHERE pools.id = runs.pool), stop_requested, may_erase FROM runs `+where, args...)
	for i := 0; err == nil && i < len(states); i++ {
		err = l.complete(&states[i])
	}
	return states, err
}

// complete reads the records that belong to a run and its pool.
func (l *Ledger) complete(s *model.State) error {
	if s.Closed.IsZero() {
		s.StopRequested = s.StopRequested || l.StopFlags().flagged(s.ID, stopRequested)
		s.MayErase = s.MayErase || l.StopFlags().flagged(s.ID, mayErase)
	}
	// One statement reads both, so that no attempt comes without its lease while another process writes.
	type pair struct {
		attempt model.Attempt
		lease   model.Lease
	}
	pairs, err := query(l, func(rows *sql.Rows, p *pair) error { return rows.Scan(record{&p.attempt}, record{&p.lease}) },
		`SELECT attempt, record FROM attempts JOIN leases ON pool = ? AND leases.number = attempt ->> 'lease' WHERE run = ? ORDER BY attempts.number`, s.Pool.ID, s.ID)
	for i := range pairs {
		s.Attempts, s.Pool.Leases = append(s.Attempts, &pairs[i].attempt), append(s.Pool.Leases, &pairs[i].lease)
	}
	tickets, ticketsErr := records[model.Ticket](l, `SELECT record FROM tickets WHERE pool = ? ORDER BY number`, s.Pool.ID)
	s.Pool.Tickets = tickets
	orders, ordersErr := l.orders(s.Pool.ID, 1)
	if len(orders) > 0 {
		s.Pool.Order = &orders[0]
	}
	return errors.Join(err, ticketsErr, ordersErr)
}

// Orders returns all of a pool's orders, newest first.
func (l *Ledger) Orders(pool string) ([]model.Order, error) { return l.orders(pool, -1) }

func (l *Ledger) orders(pool string, limit int) ([]model.Order, error) {
	return records[model.Order](l, `SELECT record FROM orders WHERE pool = ? ORDER BY number DESC LIMIT ?`, pool, limit)
}
