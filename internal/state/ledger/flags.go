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

// StopFlags carry requests to stop a run, from any process to the one that drives it.
type StopFlags struct{ ledger *Ledger }

// StopFlags returns that part of the ledger.
func (l *Ledger) StopFlags() StopFlags { return StopFlags{l} }

func (s StopFlags) raise(run string, f flag) error {
	err := s.ledger.shared().exec(`UPDATE runs SET `+string(f)+` = 1 WHERE id = ?`, run)
	fileErr := os.WriteFile(s.ledger.Files().path(run, string(f)), nil, 0o600)
	if fileErr == nil {
		return nil
	}
	return err
}

func (s StopFlags) flagged(run string, f flag) bool {
	_, err := os.Stat(s.ledger.Files().path(run, string(f)))
	return err == nil
}

// RequestStop asks whoever drives the run to end it.
func (s StopFlags) RequestStop(run string) error { return s.raise(run, stopRequested) }

// AllowErasing lets a stop delete a disk that has the only copy of the run's results.
func (s StopFlags) AllowErasing(run string) error { return s.raise(run, mayErase) }

// RefuseStop takes a request back that will not be followed.
func (s StopFlags) RefuseStop(run string) error {
	err := s.ledger.shared().exec(`UPDATE runs SET stop_requested = 0 WHERE id = ?`, run)
	return errors.Join(err, os.RemoveAll(s.ledger.Files().path(run, string(stopRequested))))
}

// StopRequested reports whether RequestStop was called.
func (s StopFlags) StopRequested(run string) (requested bool, err error) {
	if s.flagged(run, stopRequested) {
		return true, nil
	}
	err = s.ledger.shared().db.QueryRow(`SELECT stop_requested FROM runs WHERE id = ?`, run).Scan(&requested)
	return requested, err
}

// StopWatch returns a StopRequested that is cheap enough to poll. It reads the file each time, and the column only now and then.
func (s StopFlags) StopWatch(run string) (requested func() bool) {
	const pollsPerQuery = 10
	polls := 0
	return func() bool {
		polls++
		if polls%pollsPerQuery != 0 {
			return s.flagged(run, stopRequested)
		}
		found, _ := s.StopRequested(run) // a failed read is soon repeated
		return found
	}
}
