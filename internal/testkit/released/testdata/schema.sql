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
PRAGMA user_version = 1;
