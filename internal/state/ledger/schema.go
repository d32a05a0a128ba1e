package ledger

import (
	"database/sql"
	"fmt"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// migrations[n] takes the schema from version n to n+1. Released entries are never edited.
// A `record` column is the JSON of this package's type; the others are what queries need.
// An older snipe drops the fields that it does not know, so one that matters takes a new entry, be it empty.
var migrations = []string{`
CREATE TABLE runs (
	seq            INTEGER PRIMARY KEY,
	id             TEXT NOT NULL UNIQUE,
	name           TEXT NOT NULL,
	schedule       TEXT,
	open           INTEGER NOT NULL,
	stop_requested INTEGER NOT NULL DEFAULT 0,
	may_erase      INTEGER NOT NULL DEFAULT 0,
	record         TEXT NOT NULL
);
CREATE INDEX runs_by_name ON runs (name);
CREATE INDEX runs_by_schedule ON runs (schedule) WHERE schedule IS NOT NULL;
CREATE INDEX open_runs ON runs (open);
CREATE TABLE intents (
	run    TEXT NOT NULL REFERENCES runs (id),
	number INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (run, number)
);
CREATE TABLE claims (
	run    TEXT NOT NULL REFERENCES runs (id),
	number INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (run, number)
);
CREATE TABLE attempts (
	run     TEXT NOT NULL REFERENCES runs (id),
	number  INTEGER NOT NULL,
	record  TEXT NOT NULL,
	PRIMARY KEY (run, number)
);
CREATE TABLE events (
	seq    INTEGER PRIMARY KEY,
	run    TEXT NOT NULL REFERENCES runs (id),
	type   TEXT NOT NULL,
	record TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (run, type);
CREATE TABLE sends (account TEXT NOT NULL, at_ms INTEGER NOT NULL);
CREATE TABLE waiters (account TEXT NOT NULL, rank INTEGER NOT NULL, until_ms INTEGER NOT NULL, PRIMARY KEY (account, rank));
CREATE TABLE host_keys (account TEXT NOT NULL, instance TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (account, instance));
CREATE TABLE marks (key TEXT PRIMARY KEY, at_ms INTEGER NOT NULL);
CREATE TABLE cache (key TEXT PRIMARY KEY, at_ms INTEGER NOT NULL, value BLOB NOT NULL);
CREATE TABLE history (
	account    TEXT NOT NULL,
	gpu        TEXT NOT NULL,
	spot       INTEGER NOT NULL,
	start_s    INTEGER NOT NULL,
	looks      INTEGER NOT NULL,
	stocked    INTEGER NOT NULL,
	idle_sum   INTEGER NOT NULL,
	priced     INTEGER NOT NULL,
	price_low  INTEGER NOT NULL,
	price_high INTEGER NOT NULL,
	price_sum  INTEGER NOT NULL,
	currency   TEXT NOT NULL,
	PRIMARY KEY (account, gpu, spot, start_s)
) WITHOUT ROWID;
`, `
UPDATE attempts SET record = json_set(record, '$.progressed', json('true')) WHERE record ->> 'last_checkpoint' IS NOT NULL;
UPDATE attempts SET record = json_set(record, '$.log_cut', json('true'))
	WHERE record ->> 'go' AND record ->> 'result' IS NULL AND record ->> 'phase' = 'closed';
`}

// checkVersion refuses a ledger that a newer snipe has upgraded.
func checkVersion(row func(string, ...any) *sql.Row) (version int, err error) {
	if err = row(`PRAGMA user_version`).Scan(&version); version > len(migrations) {
		err = msg.OtherVersion.With("version", len(migrations))
	}
	return version, err
}

func migrate(tx *sql.Tx) error {
	version, err := checkVersion(tx.QueryRow)
	if err != nil || version == len(migrations) {
		return err
	}
	for _, migration := range migrations[version:] {
		if _, err := tx.Exec(migration); err != nil {
			return err
		}
	}
	_, err = tx.Exec(fmt.Sprintf(`PRAGMA user_version = %d`, len(migrations)))
	return err
}
