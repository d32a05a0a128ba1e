package ledger

import (
	"database/sql"
	"errors"
	"time"
)

// PinHostKey remembers key for an instance that has none yet, and returns the one remembered.
func (l *Ledger) PinHostKey(account, instance, key string) (pinned string, err error) {
	err = l.shared().write(func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO host_keys VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET key = key RETURNING key`, account, instance, key).Scan(&pinned)
	})
	return pinned, err
}

// HostKey returns an instance's pinned key, or "".
func (l *Ledger) HostKey(account, instance string) (key string, err error) {
	err = l.db.QueryRow(`SELECT key FROM host_keys WHERE account = ? AND instance = ?`, account, instance).Scan(&key)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return key, err
}

// ForgetHostKey makes the next contact with an instance a first one.
func (l *Ledger) ForgetHostKey(account, instance string) error {
	return l.exec(`DELETE FROM host_keys WHERE account = ? AND instance = ?`, account, instance)
}

const cacheLifetime = time.Hour

// Cache is one account's [provider.Cache]. Its failures are misses.
type Cache struct {
	Ledger  *Ledger
	Account string
	Now     func() time.Time
}

// Get returns a value that is younger than an hour.
func (c Cache) Get(key string) (value []byte, ok bool) {
	err := c.Ledger.db.QueryRow(`SELECT value FROM cache WHERE key = ? AND abs(at_ms - ?) < ?`,
		c.Account+key, c.Now().UnixMilli(), cacheLifetime.Milliseconds()).Scan(&value)
	return value, err == nil
}

// Put stores a value.
func (c Cache) Put(key string, value []byte) {
	_ = c.Ledger.exec(`INSERT OR REPLACE INTO cache VALUES (?, ?, ?)`, c.Account+key, c.Now().UnixMilli(), value)
}
