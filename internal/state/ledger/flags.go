package ledger

import (
	"errors"
	"os"
)

// flag is a request about a run that any process may make. It is both a column of the run's row and an empty file of that name
// in the run's folder. Either will do, because a full disk must not keep a bill running.
type flag string

const (
	stopRequested flag = "stop_requested"
	mayErase      flag = "may_erase"
)

func (l *Ledger) raise(run string, f flag) error {
	err := l.shared().exec(`UPDATE runs SET `+string(f)+` = 1 WHERE id = ?`, run)
	fileErr := os.WriteFile(l.path(run, string(f)), nil, 0o600)
	if fileErr == nil {
		return nil
	}
	return err
}

func (l *Ledger) flagged(run string, f flag) bool {
	_, err := os.Stat(l.path(run, string(f)))
	return err == nil
}

// RequestStop asks whoever drives the run to end it.
func (l *Ledger) RequestStop(run string) error { return l.raise(run, stopRequested) }

// AllowErasing lets a stop delete a disk that has the only copy of the run's results.
func (l *Ledger) AllowErasing(run string) error { return l.raise(run, mayErase) }

// RefuseStop takes a request back that will not be followed.
func (l *Ledger) RefuseStop(run string) error {
	err := l.shared().exec(`UPDATE runs SET stop_requested = 0 WHERE id = ?`, run)
	return errors.Join(err, os.RemoveAll(l.path(run, string(stopRequested))))
}

// StopRequested reports whether RequestStop was called.
func (l *Ledger) StopRequested(run string) (requested bool, err error) {
	if l.flagged(run, stopRequested) {
		return true, nil
	}
	err = l.shared().db.QueryRow(`SELECT stop_requested FROM runs WHERE id = ?`, run).Scan(&requested)
	return requested, err
}

// StopWatch returns a StopRequested that is cheap enough to poll. It reads the file each time, and the column only now and then.
func (l *Ledger) StopWatch(run string) (requested func() bool) {
	const pollsPerQuery = 10
	polls := 0
	return func() bool {
		polls++
		if polls%pollsPerQuery != 0 {
			return l.flagged(run, stopRequested)
		}
		found, _ := l.StopRequested(run) // a failed read is soon repeated
		return found
	}
}
