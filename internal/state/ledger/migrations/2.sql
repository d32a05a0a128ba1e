-- Version 1 kept a run's machines in its attempts. Each run now has a pool with its id, each attempt a lease with its number,
-- and each rented instance a machine.
--
-- No statement with which version 1 reads or writes a run works afterwards: the tables and columns have other names.
-- A process of that release which is still running can therefore neither order a machine nor overwrite a record.

CREATE TABLE pools (id TEXT PRIMARY KEY, record TEXT NOT NULL);
INSERT INTO pools SELECT id, json_patch('{}', json_object(
	'id', id,
	'state', CASE WHEN NOT open THEN 'closed' WHEN record ->> 'outcome' IS NOT NULL THEN 'draining' ELSE 'open' END,
	'config', record -> 'config', 'markets', record -> 'markets', 'sites', record -> 'sites', 'pinned', record -> 'pinned',
	'already_on', record -> 'already_on', 'may_restart', record -> 'may_restart', 'polls', record -> 'looks', 'plan', record -> 'plan'
)) FROM runs;

CREATE TABLE orders (
	pool   TEXT NOT NULL REFERENCES pools (id),
	number INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (pool, number)
);
INSERT INTO orders SELECT run, number, iif(record ->> 'state' = 'unsettled', json_set(record, '$.state', 'pending'), record) FROM intents;
DROP TABLE intents;

CREATE TABLE tickets (
	pool   TEXT NOT NULL REFERENCES pools (id),
	number INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (pool, number)
);
INSERT INTO tickets SELECT run, number, record FROM claims;
DROP TABLE claims;

CREATE TABLE leases (
	pool     TEXT NOT NULL REFERENCES pools (id),
	number   INTEGER NOT NULL,
	instance TEXT NOT NULL,
	record   TEXT NOT NULL,
	PRIMARY KEY (pool, number)
);
CREATE INDEX leases_by_instance ON leases (instance);
INSERT INTO leases SELECT a.run, a.number, coalesce(a.record ->> 'instance', ''), json_patch(
	json_remove(a.record, '$.phase', '$.claim', '$.own_timer', '$.guarded', '$.guarded_until', '$.backstop', '$.spared', '$.release',
		'$.dir', '$.go', '$.job_started', '$.restarts', '$.events_read', '$.outlived', '$.last_checkpoint', '$.result',
		'$.startup', '$.safe', '$.saves', '$.save_time', '$.unsaved_since'),
	json_object(
		'state', CASE
			WHEN a.record ->> 'phase' IN ('sending', 'running', 'delivering') THEN 'ready'
			WHEN a.record ->> 'phase' = 'kept' THEN iif(a.record ->> 'spared' IS NULL, 'idle', 'retained')
			WHEN a.record ->> 'phase' = 'booting' AND a.record ->> '$.clone.of' != '' AND a.record ->> '$.clone.whole' IS NULL THEN 'copying'
			ELSE a.record ->> 'phase' END,
		'ticket', a.record -> 'claim', 'only_copy', a.record -> 'spared', 'delete', a.record -> 'release', 'used', a.record -> 'job_started',
		'stop_allowed', json(iif(
			a.record ->> 'claim' IS NULL AND r.record ->> '$.job.fetches' IS NULL AND r.record ->> '$.job.rehearses' IS NULL
				AND (a.record ->> 'ownership' = 'inherited' OR r.record ->> '$.job.then' = 'stop'),
			'true', 'null')),
		'timer', json_object(
			'users_own', a.record -> 'own_timer', 'may_be_set', a.record -> 'guarded',
			'until', a.record -> 'guarded_until', 'behind_limit', a.record -> 'backstop')
	)
) FROM attempts a JOIN runs r ON r.id = a.run;

-- A machine is as its latest lease left it, and its origin is that of the lease that made it.
CREATE TABLE machines (
	account  TEXT NOT NULL,
	instance TEXT NOT NULL,
	record   TEXT NOT NULL,
	PRIMARY KEY (account, instance)
);
INSERT OR REPLACE INTO machines SELECT l.record ->> 'account', l.instance, json_object(
	'account', l.record ->> 'account', 'instance', l.instance,
	'state', CASE WHEN l.record ->> 'state' != 'closed' OR l.record ->> 'left_on' THEN 'on' WHEN l.record ->> 'delete' THEN 'deleted' ELSE 'off' END
) FROM leases l JOIN runs r ON r.id = l.pool WHERE l.record ->> 'ticket' IS NULL ORDER BY r.seq, l.number;
UPDATE machines SET record = json_set(machines.record, '$.origin', l.record ->> 'ownership', '$.made_by', l.pool,
	'$.state', iif(l.record ->> 'state' = 'closed' AND l.record ->> 'delete', 'deleted', machines.record ->> 'state'))
FROM leases l WHERE l.instance = machines.instance AND l.record ->> 'account' = machines.account AND l.record ->> 'ownership' IN ('created', 'cloned');

UPDATE attempts SET record = json_patch('{}', json_object(
	'number', number, 'lease', number,
	'state', CASE
		WHEN record ->> 'phase' IN ('booting', 'connecting', 'verifying') THEN 'assigned'
		WHEN record ->> 'phase' = 'sending' THEN 'staging'
		WHEN record ->> 'phase' = 'running' THEN 'running'
		WHEN record ->> 'phase' = 'delivering' THEN 'ended'
		WHEN record ->> 'lost' THEN 'lost'
		WHEN record ->> 'result' IS NOT NULL THEN 'done'
		WHEN record ->> 'go' OR record ->> 'job_started' THEN 'unknown'
		ELSE 'cancelled' END,
	'dir', record -> 'dir', 'go', record -> 'go', 'job_started', record -> 'job_started', 'restarts', record -> 'restarts',
	'events_read', record -> 'events_read', 'outlived', record -> 'outlived', 'last_checkpoint', record -> 'last_checkpoint', 'result', record -> 'result',
	'startup', record -> 'startup', 'safe', record -> 'safe', 'saves', record -> 'saves', 'save_time', record -> 'save_time',
	'unsaved_since', record -> 'unsaved_since',
	'progressed', json(iif(record ->> 'last_checkpoint' IS NOT NULL, 'true', 'null')),
	'log_cut', json(iif(record ->> 'go' AND record ->> 'result' IS NULL AND record ->> 'phase' = 'closed', 'true', 'null'))
));
ALTER TABLE attempts RENAME COLUMN record TO attempt;

ALTER TABLE runs ADD COLUMN pool TEXT REFERENCES pools (id);
UPDATE runs SET pool = id, record = json_remove(record, '$.config', '$.markets', '$.sites', '$.pinned', '$.already_on', '$.may_restart', '$.looks', '$.plan');
UPDATE runs SET record = json_set(record, '$.outcome.cause', 'unseen') WHERE record ->> '$.outcome.reason.code' = 'ended_unseen';
ALTER TABLE runs RENAME COLUMN record TO run;
CREATE INDEX runs_by_pool ON runs (pool);

-- What the processes on one computer share about an account.
CREATE TABLE holds (account TEXT NOT NULL, at_ms INTEGER NOT NULL, requests INTEGER NOT NULL);
CREATE TABLE answers (
	id       INTEGER PRIMARY KEY AUTOINCREMENT,
	question TEXT NOT NULL UNIQUE,
	asked_ms INTEGER NOT NULL,
	came_ms  INTEGER NOT NULL,
	value    BLOB NOT NULL
);
CREATE TABLE reservations (answer INTEGER NOT NULL REFERENCES answers (id) ON DELETE CASCADE, offer TEXT NOT NULL, cards INTEGER NOT NULL);

-- A sweep's runs hold its machines or fetch from them, unless they are marked as its trials.
CREATE TABLE sweeps (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, record TEXT NOT NULL);
CREATE TABLE trials (
	sweep  TEXT NOT NULL REFERENCES sweeps (id),
	number INTEGER NOT NULL,
	record TEXT NOT NULL,
	PRIMARY KEY (sweep, number)
);
ALTER TABLE runs ADD COLUMN sweep TEXT;
ALTER TABLE runs ADD COLUMN trial INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_sweep ON runs (sweep) WHERE sweep IS NOT NULL;
