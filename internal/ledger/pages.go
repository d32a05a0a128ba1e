package ledger

// Before returns the n runs that began before the one with that id, newest first.
func (l *Ledger) Before(id string, n int) ([]State, error) {
	return l.states(`WHERE seq < (SELECT seq FROM runs WHERE id = ?) ORDER BY seq DESC LIMIT ?`, id, n)
}

// After returns the n runs that began after the one with that id, or the first n if id is empty, oldest first.
func (l *Ledger) After(id string, n int) ([]State, error) {
	return l.states(`WHERE seq > coalesce((SELECT seq FROM runs WHERE id = ?), 0) ORDER BY seq LIMIT ?`, id, n)
}
