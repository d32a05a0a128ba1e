package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/mount"
)

// tryOn opens the ledger as a host of that name would, to which the folder is of that kind.
func tryOn(t *testing.T, home, name string, kind mount.Kind) (*Ledger, error) {
	l, err := openAs(host{name, kind}, home)
	if err == nil {
		t.Cleanup(func() { _ = l.Close() })
	}
	return l, err
}

func openOn(t *testing.T, home, name string, kind mount.Kind) *Ledger {
	t.Helper()
	l, err := tryOn(t, home, name, kind)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func wantNoSharedMemory(t *testing.T, home string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(home, "ledger.db-wal")); err == nil {
		t.Error("the ledger has a write-ahead log")
	}
}

func TestHostsShareALedgerWithoutSharedMemory(t *testing.T) {
	home := t.TempDir()
	hosts := []*Ledger{openOn(t, home, "login1", mount.Locked), openOn(t, home, "login2", mount.Locked), openOn(t, home, "server", mount.Local)}
	var writers sync.WaitGroup
	for _, l := range hosts {
		writers.Go(func() {
			for i := range 5 {
				if err := l.Save(&model.State{Run: model.Run{ID: fmt.Sprint(l.Host(), i)}}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if labels, err := Peek(home, 0); err != nil || len(labels) != 15 {
		t.Errorf("%d runs, %v", len(labels), err)
	}
	wantNoSharedMemory(t, home)
	if !hosts[2].IsOtherHost("login1") || hosts[0].IsOtherHost("login1") || openOn(t, t.TempDir(), "laptop", mount.Local).IsOtherHost("renamed") {
		t.Error("hosts are not told apart, or a renamed one is")
	}
}

func TestALedgerLeavesWriteAheadModeOnlyOnceNobodyUsesIt(t *testing.T) {
	t.Parallel()
	home, crashed := t.TempDir(), t.TempDir()
	server := openOn(t, home, "server", mount.Local)
	must(t, server.Save(&model.State{Run: model.Run{ID: "a"}}))
	if _, err := tryOn(t, home, "client", mount.Locked); !msg.LedgerInWALMode.Is(err) {
		t.Fatalf("beside a process in WAL mode: %v", err)
	}
	must(t, openOn(t, home, "server", mount.Local).Close())

	// The copy has the run only in its log.
	must(t, os.CopyFS(crashed, os.DirFS(home)))
	must(t, server.Close())
	for _, home := range []string{home, crashed} {
		if _, err := openOn(t, home, "client", mount.Locked).Find("a"); err != nil {
			t.Error(err)
		}
		must(t, openOn(t, home, "server", mount.Local).Save(&model.State{Run: model.Run{ID: "b"}}))
		wantNoSharedMemory(t, home)
	}
}

func TestWithoutLocksBetweenHostsOneHasTheLedgerAtATime(t *testing.T) {
	for _, kinds := range [][2]mount.Kind{{mount.Unlocked, mount.Unlocked}, {mount.Unlocked, mount.Local}, {mount.Locked, mount.Unlocked}} {
		home := t.TempDir()
		first, second := openOn(t, home, "a", kinds[0]), openOn(t, home, "a", kinds[0])
		must(t, first.Close())
		if _, err := tryOn(t, home, "b", kinds[1]); !msg.LedgerOnOtherHost.Is(err) {
			t.Errorf("%v: %v", kinds, err)
		}
		// A process that is killed leaves its file, which the next one on its host removes.
		must(t, second.presence.lock.Close())
		must(t, openOn(t, home, "a", kinds[0]).Close())
		openOn(t, home, "b", kinds[1])
	}
}

func TestAFileServerSeesItsClientsLocks(t *testing.T) {
	home := t.TempDir()
	server := openOn(t, home, "server", mount.Local)
	// This is what a client's flock is on the server.
	client, err := os.Create(DaemonLock(home))
	must(t, err)
	defer client.Close()
	lockAsClient := func() error { return unix.FcntlFlock(client.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}) }

	lock, err := server.TryLockDaemon()
	if err != nil || lockAsClient() == nil {
		t.Fatalf("the client got the server's lock: %v", err)
	}
	must(t, lock.Close())
	must(t, lockAsClient())
	if lock, err := server.TryLockDaemon(); lock != nil || err != nil || !isLocked(DaemonLock(home), mount.Local) {
		t.Errorf("the server got the client's lock: %v", err)
	}
}
