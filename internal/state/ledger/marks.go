package ledger

import "time"

// marksLast is longer than anything that a mark stands for: a token's life, or a stopped disk's.
const marksLast = 120 * 24 * time.Hour

// Mark notes that something was done or said, so that a restart does not repeat it. Old marks are forgotten.
func (l *Ledger) Mark(key string, at time.Time) error {
	return l.exec(`INSERT OR REPLACE INTO marks VALUES (?1, ?2); DELETE FROM marks WHERE at_ms < ?2 - ?3`,
		key, at.UnixMilli(), marksLast.Milliseconds())
}

// Marked returns when a key was last marked: the zero time if never, or if that cannot be read.
func (l *Ledger) Marked(key string) time.Time {
	var ms int64
	if l.db.QueryRow(`SELECT at_ms FROM marks WHERE key = ?`, key).Scan(&ms) != nil {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}
