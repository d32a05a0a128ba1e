package ledger

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// record stores a value as JSON and reads it back.
type record struct{ value any }

func (r record) Scan(column any) error {
	text, _ := column.(string)
	return json.Unmarshal([]byte(text), r.value)
}

// execWithRecord runs a statement whose last argument is value as JSON.
func execWithRecord(tx *sql.Tx, value any, statement string, args ...any) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = tx.Exec(statement, append(args, string(data))...)
	}
	return err
}

// refusalsKept bounds the intents where every look is an order.
const refusalsKept = 500

// Save writes the run, its latest intent and attempt, and the events, all or none.
// Only the holder of the run's lock may call it.
func (l *Ledger) Save(s *model.State, events ...event.Event) error {
	write := l.write
	if len(events) == 1 && events[0].Body.Type() == "poll" && s.Intent == nil { // 200 hunts' looks must not hold up an order
		write = l.writeLightly
	}
	return write(func(tx *sql.Tx) error {
		err := execWithRecord(tx, s.Run, `INSERT INTO runs (id, name, schedule, open, record) VALUES (?, ?, nullif(?, ''), ?, ?)
			ON CONFLICT (id) DO UPDATE SET open = excluded.open, record = excluded.record`, s.ID, s.Name, s.Job.Firing.Schedule, s.Closed.IsZero())
		if err == nil && s.Intent != nil {
			err = execWithRecord(tx, s.Intent, `INSERT OR REPLACE INTO intents (run, number, record) VALUES (?, ?, ?)`, s.ID, s.Intent.Number)
		}
		if err == nil && s.Intent != nil && s.Intent.Number > refusalsKept {
			_, err = tx.Exec(`DELETE FROM intents WHERE run = ? AND number = ? AND record ->> 'state' = ?`, s.ID, s.Intent.Number-refusalsKept, model.Refused)
		}
		if a := s.Attempt(); err == nil && a != nil {
			err = writeAttempt(tx, s.ID, *a)
		}
		return errors.Join(err, insertEvents(tx, events))
	})
}

// SaveAttempt writes any of a run's attempts. Only the holder of the run's lock may call it.
func (l *Ledger) SaveAttempt(run string, a model.Attempt) error {
	return l.write(func(tx *sql.Tx) error { return writeAttempt(tx, run, a) })
}

func writeAttempt(tx *sql.Tx, run string, a model.Attempt) error {
	return execWithRecord(tx, a, `INSERT OR REPLACE INTO attempts (run, number, record) VALUES (?, ?, ?)`, run, a.Number)
}

// SaveClaim writes one claim with the events, all or none. Only the holder of the run's lock may call it.
func (l *Ledger) SaveClaim(run string, claim model.Claim, events ...event.Event) error {
	return l.write(func(tx *sql.Tx) error {
		err := execWithRecord(tx, claim, `INSERT OR REPLACE INTO claims (run, number, record) VALUES (?, ?, ?)`, run, claim.Number)
		return errors.Join(err, insertEvents(tx, events))
	})
}

// Append adds events to runs that exist.
func (l *Ledger) Append(events ...event.Event) error {
	return l.write(func(tx *sql.Tx) error { return insertEvents(tx, events) })
}

// eventsKept is how many events of one type a run keeps, so that a month's hunt or job takes no more room than a day's.
// Of its looks it keeps the last.
const eventsKept = 300

func insertEvents(tx *sql.Tx, events []event.Event) error {
	for _, e := range events {
		kind, kept := e.Body.Type(), eventsKept
		if kind == "poll" {
			kept = 1
		}
		_, err := tx.Exec(`DELETE FROM events WHERE seq IN (SELECT seq FROM events WHERE run = ? AND type = ? ORDER BY seq DESC LIMIT -1 OFFSET ?)`, e.Run, kind, kept-1)
		if err = cmp.Or(err, execWithRecord(tx, e, `INSERT INTO events (run, type, record) VALUES (?, ?, ?)`, e.Run, kind)); err != nil {
			return err
		}
	}
	return nil
}

// Find returns the run with that id, or the latest of that name, or the latest of all if ref is empty.
// A fetch or a renewal that is over does not count as the latest, unless there is no other run.
func (l *Ledger) Find(ref string) (*model.State, error) {
	const chore = `NOT open AND (record ->> '$.job.fetches' IS NOT NULL OR record ->> '$.job.renews' IS NOT NULL)`
	var states []model.State
	var err error
	if ref == "" {
		states, err = l.states(`WHERE NOT (` + chore + `) ORDER BY seq DESC LIMIT 1`)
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
	return query(l, func(rows *sql.Rows, id *string) error { return rows.Scan(id) }, `SELECT id FROM runs WHERE open = 1 ORDER BY seq`)
}

// Recent returns every open run and the n latest, newest first.
func (l *Ledger) Recent(n int) ([]model.State, error) {
	return l.states(`WHERE open OR seq IN (SELECT seq FROM runs ORDER BY seq DESC LIMIT ?) ORDER BY seq DESC`, n)
}

// All returns every run, newest first.
func (l *Ledger) All() ([]model.State, error) { return l.states(`ORDER BY seq DESC`) }

// Before returns the n runs that began before the one with that id, newest first.
func (l *Ledger) Before(id string, n int) ([]model.State, error) {
	return l.states(`WHERE seq < (SELECT seq FROM runs WHERE id = ?) ORDER BY seq DESC LIMIT ?`, id, n)
}

// After returns the n runs that began after the one with that id, or the first n if id is empty, oldest first.
func (l *Ledger) After(id string, n int) ([]model.State, error) {
	return l.states(`WHERE seq > coalesce((SELECT seq FROM runs WHERE id = ?), 0) ORDER BY seq LIMIT ?`, id, n)
}

func (l *Ledger) states(where string, args ...any) ([]model.State, error) {
	states, err := query(l, func(rows *sql.Rows, s *model.State) error {
		return rows.Scan(record{&s.Run}, &s.StopRequested, &s.MayErase)
	}, `SELECT record, stop_requested, may_erase FROM runs `+where, args...)

	for i := 0; err == nil && i < len(states); i++ {
		s := &states[i]
		if s.Closed.IsZero() {
			s.StopRequested, s.MayErase = s.StopRequested || l.flagged(s.ID, stopRequested), s.MayErase || l.flagged(s.ID, mayErase)
		}
		s.Attempts, err = query(l, func(rows *sql.Rows, a *model.Attempt) error {
			return rows.Scan(record{a})
		}, `SELECT record FROM attempts WHERE run = ? ORDER BY number`, s.ID)
		var claimErr error
		s.Claims, claimErr = query(l, func(rows *sql.Rows, c *model.Claim) error { return rows.Scan(record{c}) },
			`SELECT record FROM claims WHERE run = ? ORDER BY number`, s.ID)
		intents, intentErr := l.intents(s.ID, 1)
		if err = errors.Join(err, claimErr, intentErr); len(intents) > 0 {
			s.Intent = &intents[0]
		}
	}
	return states, err
}

// Intents returns all of a run's intents, newest first.
func (l *Ledger) Intents(run string) ([]model.Intent, error) { return l.intents(run, -1) }

func (l *Ledger) intents(run string, limit int) ([]model.Intent, error) {
	return query(l, func(rows *sql.Rows, intent *model.Intent) error {
		return rows.Scan(record{intent})
	}, `SELECT record FROM intents WHERE run = ? ORDER BY number DESC LIMIT ?`, run, limit)
}

// Events returns a run's events in order.
func (l *Ledger) Events(run string) ([]event.Event, error) {
	return query(l, func(rows *sql.Rows, e *event.Event) error {
		return rows.Scan(record{e})
	}, `SELECT record FROM events WHERE run = ? ORDER BY seq`, run)
}
