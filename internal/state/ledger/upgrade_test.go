package ledger

import (
	"database/sql"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/released"
)

// oldLedger is a state folder of the first release, with one open run.
type oldLedger struct {
	*Ledger
	run string
}

func newOldLedger(t *testing.T) oldLedger {
	t.Helper()
	home := released.Named(t, "running-detached").Restore(t, t.TempDir())
	l := &Ledger{home: home, db: connect(filepath.Join(home, fileName), writeOptions)}
	t.Cleanup(func() { _ = l.Close() })
	return oldLedger{l, oldLedger{Ledger: l}.open()[0]}
}

func (o oldLedger) open() []string {
	return must(query(o.Ledger, func(rows *sql.Rows, id *string) error { return rows.Scan(id) }, `SELECT id FROM runs WHERE open`))
}

func (o oldLedger) version() int { return must(knownVersion(o.db, "main")) }

func hold(t *testing.T, path string) *flock.Flock {
	t.Helper()
	lock := flock.New(path)
	must(lock.TryLock())
	t.Cleanup(func() { _ = lock.Close() })
	return lock
}

func TestAnUpgradeKeepsAPrivateCopyOfTheOldLedger(t *testing.T) {
	old := newOldLedger(t)
	must(old.db.ExecContext(t.Context(), `INSERT INTO marks VALUES ('only in the log', 1)`))
	rows := must(records[map[string]any](old.Ledger, `SELECT record FROM attempts`))

	path := open(t, old.home).Backup()
	backup, version, err := openAsItIs(old.home, path, "mode=ro")
	if err != nil {
		t.Fatal(err)
	}
	defer backup.Close()
	kept := must(records[map[string]any](backup, `SELECT record FROM attempts`))
	if version != 1 || len(kept) != len(rows) || backup.Marked("only in the log").IsZero() {
		t.Errorf("the backup has version %d and %v", version, kept)
	}
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("its mode is %v", mode)
	}
	if open(t, old.home).Backup() != "" || open(t, t.TempDir()).Backup() != "" {
		t.Error("there is a backup without an upgrade")
	}
}

func TestWithoutABackupThereIsNoUpgradeButStillAStatus(t *testing.T) {
	old := newOldLedger(t)
	if err := os.MkdirAll(filepath.Join(old.home, "ledger-v1.db", "in the way"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(old.home); !msg.LedgerUnusable.Is(err) || old.version() != 1 {
		t.Errorf("got %v, and version %d", err, old.version())
	}
	l := must(OpenBestEffort(old.home))
	defer l.Close()
	if err := l.StopFlags().RequestStop(old.run); err != nil || !must(l.Find("")).StopRequested {
		t.Errorf("the stop is not requested: %v", err)
	}
}

func TestAnUpgradeWaitsForTheOldRelease(t *testing.T) {
	old := newOldLedger(t)
	for path, want := range map[string]*msg.Template{DaemonLock(old.home): msg.OldDaemonRuns, old.Files().lockPath(old.run): msg.OldSnipeDrives} {
		lock := hold(t, path)
		_, err := Open(old.home)
		if !want.Is(err) || !want.Is(UpgradeObstacle(old.home)) || old.version() != 1 {
			t.Errorf("got %v, and version %d", err, old.version())
		}
		_ = lock.Close()
	}
	if err := UpgradeObstacle(old.home); err != nil || open(t, old.home).Provisional() != nil || old.version() != len(migrations) {
		t.Errorf("got %v, and version %d", err, old.version())
	}
}

func TestAMirrorFollowsTheOldReleaseAndPassesOnlyRequestsBack(t *testing.T) {
	old := newOldLedger(t)
	daemon := hold(t, DaemonLock(old.home))
	l := must(OpenBestEffort(old.home))
	defer l.Close()
	run := must(l.Find(""))
	if !UpgradeWaits(l.Provisional()) || !run.At(model.Running) {
		t.Fatalf("got %+v, with %v", run, l.Provisional())
	}

	run.Closed = run.Created
	send := Send{Account: "a", Limit: 1, Window: time.Minute}
	must(l.Requests().TrySend(send, run.Created))
	for _, err := range []error{l.Save(run), l.Files().DropPrivate(run.ID), l.StopFlags().RequestStop(run.ID)} {
		if err != nil {
			t.Error(err)
		}
	}
	var sends int
	if err := old.db.QueryRowContext(t.Context(), `SELECT count(*) FROM sends WHERE account = 'a'`).Scan(&sends); err != nil {
		t.Fatal(err)
	}
	if !must(old.StopFlags().StopRequested(run.ID)) || sends != 1 {
		t.Error("the old release knows nothing of the stop, or of the request to the market")
	}
	if _, err := os.Stat(old.Files().path(run.ID, privateName)); err != nil || len(old.open()) != 1 {
		t.Errorf("the run was closed for the old release: %v", err)
	}

	must(old.db.ExecContext(t.Context(), `UPDATE attempts SET record = json_set(record, '$.phase', 'stopping')`))
	if lease := must(l.Find("")).Live(); lease.State != model.Stopping {
		t.Errorf("the mirror has %+v", lease)
	}
	_ = daemon.Close()
	upgraded := open(t, old.home)
	run.Name = "after the upgrade"
	if err := upgraded.Save(run); err != nil || must(l.Find(run.ID)).Name != run.Name {
		t.Errorf("the mirror has not followed: %v", err)
	}
}

func TestNothingIsWrittenOnceANewerSnipeHasUpgradedTheLedger(t *testing.T) {
	old := newOldLedger(t)
	l := open(t, old.home)
	run, now := must(l.Find("")), time.Now()
	must(old.db.ExecContext(t.Context(), `PRAGMA user_version = 99`))
	_, sendErr := l.Requests().TrySend(Send{Limit: 1}, now)
	_, pinErr := l.HostKeys().Pin("a", "b", "c")
	for write, err := range map[string]error{
		"run": l.Save(run), "lease": l.SaveLease(run.ID, run.Live()), "ticket": l.SaveTicket(run.ID, model.Ticket{}), "events": l.Append(),
		"mark": l.Mark("a", now), "history": l.History().RecordPolls([]Poll{{}}), "send": sendErr, "pin": pinErr, "unpin": l.HostKeys().Forget("a", "b"),
		"stop": l.StopFlags().RefuseStop(run.ID), "secrets": l.Files().DropPrivate(run.ID),
	} {
		if !msg.LedgerSuperseded.Is(err) {
			t.Errorf("%s: %v", write, err)
		}
	}
}
