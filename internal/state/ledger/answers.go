package ledger

import (
	"database/sql"
	"io"
	"path/filepath"
	"time"
)

// Answer is a market's latest answer to a question, kept for the other processes. It must hold no secret.
type Answer struct {
	// ID is never used again for a later answer.
	ID          int64
	Asked, Came time.Time
	Value       []byte
}

// answersLast is longer than any answer is of use.
const answersLast = 5 * time.Minute

// PutAnswer replaces the answer to a question, and returns its id. Old answers are forgotten.
func (r Requests) PutAnswer(question string, answer Answer) (id int64, err error) {
	err = r.ledger.writeLightly(func(tx *sql.Tx) error {
		_, err := tx.Exec(`DELETE FROM answers WHERE question = ? OR abs(came_ms - ?) > ?`, question, answer.Came.UnixMilli(), answersLast.Milliseconds())
		if err != nil {
			return err
		}
		return tx.QueryRow(`INSERT INTO answers (question, asked_ms, came_ms, value) VALUES (?, ?, ?, ?) RETURNING id`,
			question, answer.Asked.UnixMilli(), answer.Came.UnixMilli(), answer.Value).Scan(&id)
	})
	return id, err
}

// Answer returns the answer to a question if it was asked at or after since. One that seems to come from
// the future is from before the clock was set back, and its age is not known. A failure is a miss.
func (r Requests) Answer(question string, since, now time.Time) (answer Answer, ok bool) {
	var asked, came int64
	err := r.ledger.db.QueryRow(`SELECT id, asked_ms, came_ms, value FROM answers WHERE question = ? AND asked_ms >= ? AND came_ms <= ?`,
		question, since.UnixMilli(), now.UnixMilli()).Scan(&answer.ID, &asked, &came, &answer.Value)
	answer.Asked, answer.Came = time.UnixMilli(asked), time.UnixMilli(came)
	return answer, err == nil
}

// ReserveCards takes some of the idle cards of one offer in an answer. It reports false if other hunts have left too few.
func (r Requests) ReserveCards(answer int64, offer string, cards, idle int) (reserved bool, err error) {
	err = r.ledger.writeLightly(func(tx *sql.Tx) error {
		result, err := tx.Exec(`INSERT INTO reservations SELECT ?1, ?2, ?3
			WHERE ?3 + (SELECT coalesce(sum(cards), 0) FROM reservations WHERE answer = ?1 AND offer = ?2) <= ?4`, answer, offer, cards, idle)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		reserved = rows > 0
		return err
	})
	return reserved, err
}

// HasSeveralOpenRuns reports whether any run has another to share its polls with. A failure is a no.
func (l *Ledger) HasSeveralOpenRuns() (several bool) {
	_ = l.db.QueryRow(`SELECT count(*) > 1 FROM runs WHERE open = 1`).Scan(&several)
	return several
}

// TryTurn gives the caller alone the turn of that name, until it is closed or the process ends. It returns nil if another has it.
func (r Requests) TryTurn(name string) (io.Closer, error) {
	return tryLock(filepath.Join(r.ledger.home, "turns", name), r.ledger.host.mount)
}
