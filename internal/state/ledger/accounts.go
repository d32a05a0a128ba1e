package ledger

import (
	"database/sql"
	"errors"
	"time"
)

// HostKeys are the SSH keys of instances, as first seen.
type HostKeys struct{ ledger *Ledger }

// HostKeys returns that part of the ledger.
func (l *Ledger) HostKeys() HostKeys { return HostKeys{l} }

// Pin remembers key for an instance that has none yet, and returns the one remembered.
func (h HostKeys) Pin(account, instance, key string) (pinned string, err error) {
	err = h.ledger.shared().write(func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO host_keys VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET key = key RETURNING key`, account, instance, key).Scan(&pinned)
	})
	return pinned, err
}

// Get returns an instance's pinned key, or "".
func (h HostKeys) Get(account, instance string) (key string, err error) {
	err = h.ledger.db.QueryRow(`SELECT key FROM host_keys WHERE account = ? AND instance = ?`, account, instance).Scan(&key)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return key, err
}

// Forget makes the next contact with an instance a first one.
func (h HostKeys) Forget(account, instance string) error {
	return h.ledger.exec(`DELETE FROM host_keys WHERE account = ? AND instance = ?`, account, instance)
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
