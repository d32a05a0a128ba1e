package ledger

import (
	"cmp"
	"database/sql"
	"errors"
	"os"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// A run that is stopped on a mirror stays open in the ledger's file. How it ended waits in the run's folder until the upgrade.

const endingName = "ending.json"

// ending has the records that a stop has changed. Its version is the ledger's.
type ending struct {
	Version int            `json:"version"`
	Run     model.Run      `json:"run"`
	Pool    model.Pool     `json:"pool"`
	Order   *model.Order   `json:"order"`
	Leases  []*model.Lease `json:"leases"`
	Tickets []model.Ticket `json:"tickets"`
	// Attempts match Leases.
	Attempts []*model.Attempt `json:"attempts"`
	Events   []event.Event    `json:"events"`
}

// keepEnding is called after each save. It does nothing unless this is a mirror and the run is being stopped.
func (l *Ledger) keepEnding(s *model.State, events []event.Event) error {
	m := l.mirror
	if m == nil || !s.StopRequested {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unsaved[s.ID] = append(m.unsaved[s.ID], events...)
	if s.Closed.IsZero() {
		return nil
	}
	tickets, err := records[model.Ticket](l, `SELECT record FROM tickets WHERE pool = ? ORDER BY number`, s.Pool.ID)
	if err != nil {
		return err
	}
	return statefile.Write(l.Files().path(s.ID, endingName), ending{
		Version: len(migrations), Run: s.Run, Pool: s.Pool, Order: s.Pool.Order, Leases: s.Pool.Leases, Tickets: tickets,
		Attempts: s.Attempts, Events: m.unsaved[s.ID],
	})
}

// applyEndings closes the runs that were stopped on a mirror, in a ledger that has just been migrated, and returns their ids.
// No release orders for a run whose stop is requested, so none of them can have had another machine since.
func (l *Ledger) applyEndings(tx *sql.Tx) (closed []string, err error) {
	stopped, err := collect(tx, scanLabel, `SELECT id, name, open FROM runs WHERE open AND stop_requested`)
	if err != nil {
		return nil, err
	}
	for _, run := range stopped {
		var e ending
		unreadable := statefile.Read(l.Files().path(run.ID, endingName), len(migrations), &e)
		if unreadable != nil { // the run is closed when its machine is next found off
			continue
		}
		if err := e.write(tx); err != nil {
			return nil, err
		}
		closed = append(closed, run.ID)
	}
	return closed, nil
}

func (e ending) write(tx *sql.Tx) error {
	s := &model.State{Run: e.Run, Pool: e.Pool, Attempts: e.Attempts}
	s.Pool.Order, s.Pool.Leases = e.Order, e.Leases
	err := errors.Join(writePool(tx, &s.Pool), writeRun(tx, s), insertEvents(tx, e.Events))
	for _, ticket := range e.Tickets {
		err = cmp.Or(err, writeTicket(tx, s.Pool.ID, ticket))
	}
	return err
}

// forgetEndings deletes what those runs no longer need, once they are closed in the ledger itself. It is best effort.
func (l *Ledger) forgetEndings(closed []string) {
	for _, run := range closed {
		_ = os.Remove(l.Files().path(run, endingName))
		_ = l.Files().DropPrivate(run)
	}
}
