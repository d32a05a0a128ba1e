package ledger

import (
	"cmp"
	"database/sql"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model"
)

// Sweeps are the sweeps and their trials. Only the holder of a sweep's lock may write them.
type Sweeps struct{ ledger *Ledger }

// Sweeps returns that part of the ledger.
func (l *Ledger) Sweeps() Sweeps { return Sweeps{l} }

// Find returns the sweep with that id, or the latest of that name, or the latest of all if ref is empty. It returns nil if there is none.
func (s Sweeps) Find(ref string) (*model.Sweep, error) {
	found, err := records[model.Sweep](s.ledger, `SELECT record FROM sweeps WHERE ?1 IN (id, name, '') ORDER BY id = ?1 DESC, seq DESC LIMIT 1`, ref)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// Names lists the sweeps' names, the latest first.
func (s Sweeps) Names() ([]string, error) {
	return query(s.ledger, func(rows *sql.Rows, name *string) error { return rows.Scan(name) }, `SELECT name FROM sweeps GROUP BY name ORDER BY max(seq) DESC`)
}

// Save writes a sweep and some of its trials, all or none.
func (s Sweeps) Save(sweep *model.Sweep, trials ...*model.Trial) error {
	return s.ledger.write(func(tx *sql.Tx) error {
		err := execWithRecord(tx, sweep, `INSERT INTO sweeps (id, name, record) VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record`, sweep.ID, sweep.Name)
		return cmp.Or(err, writeTrials(tx, sweep.ID, trials))
	})
}

// SaveTrials writes some of a sweep's trials, all or none.
func (s Sweeps) SaveTrials(sweep string, trials ...*model.Trial) error {
	return s.ledger.write(func(tx *sql.Tx) error { return writeTrials(tx, sweep, trials) })
}

func writeTrials(tx *sql.Tx, sweep string, trials []*model.Trial) error {
	for _, t := range trials {
		if err := execWithRecord(tx, t, `INSERT OR REPLACE INTO trials (sweep, number, record) VALUES (?, ?, ?)`, sweep, t.Number); err != nil {
			return err
		}
	}
	return nil
}

// Trials returns a sweep's trials in order.
func (s Sweeps) Trials(sweep string) ([]*model.Trial, error) {
	return records[*model.Trial](s.ledger, `SELECT record FROM trials WHERE sweep = ? ORDER BY number`, sweep)
}

// HasTrialsOn reports whether a holder's machine has trials of which this computer lacks the end or the results.
func (s Sweeps) HasTrialsOn(holder *model.State) (has bool, err error) {
	err = s.ledger.db.QueryRow(`SELECT EXISTS (SELECT 1 FROM trials WHERE sweep = ? AND record ->> 'holder' = ? AND record ->> 'state' IN (?, ?, ?))`,
		holder.Job.InSweep.ID, holder.ID, model.TrialAssigned, model.TrialRunning, model.TrialEnded).Scan(&has)
	return has, err
}

// Runs returns the runs that hold a sweep's machines or fetch from them, oldest first.
func (s Sweeps) Runs(sweep string) ([]model.State, error) {
	return s.ledger.states(`WHERE sweep = ? AND NOT trial ORDER BY seq`, sweep)
}

// SetBudget changes a sweep's budget, and nothing else that the process which drives it may write.
func (s Sweeps) SetBudget(id string, budget bidding.Money) error {
	return s.ledger.exec(`UPDATE sweeps SET record = json_set(record, '$.run.job.budget', json(?)) WHERE id = ?`, record{budget}, id)
}

// OfCaller returns the sweeps that a caller has asked for.
func (s Sweeps) OfCaller(name string) ([]model.Sweep, error) {
	return records[model.Sweep](s.ledger, `SELECT record FROM sweeps WHERE record ->> '$.run.job.caller.name' = ?`, name)
}

// Latest returns the last n sweeps, newest first.
func (s Sweeps) Latest(n int) ([]model.Sweep, error) {
	return records[model.Sweep](s.ledger, `SELECT record FROM sweeps ORDER BY seq DESC LIMIT ?`, n)
}
