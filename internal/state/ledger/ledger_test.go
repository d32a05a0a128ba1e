package ledger

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func open(t *testing.T, home string) *Ledger {
	t.Helper()
	l, err := Open(home)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestARunIsFoundByIDOrNameOrAsTheLatest(t *testing.T) {
	home := filepath.Join(t.TempDir(), "张 三 #1?")
	l := open(t, home)
	if _, err := l.Find(""); !msg.NoRuns.Is(err) {
		t.Errorf("got %v", err)
	}
	for _, run := range []model.Run{{ID: "a", Name: "exp"}, {ID: "b", Name: "exp"}, {ID: "c", Name: "a"}} {
		run.Job.Private = job.Private{Env: []string{"KEY=hunter2"}}
		if err := l.Save(&model.State{Run: run}); err != nil {
			t.Fatal(err)
		}
	}
	for ref, want := range map[string]string{"": "c", "exp": "b", "a": "a"} {
		if state, err := open(t, home).Find(ref); err != nil || state.ID != want || state.Job.Env != nil {
			t.Errorf("%q finds %+v, %v", ref, state, err)
		}
	}
	if info, err := os.Stat(filepath.Join(home, "ledger.db")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
}

func TestSavingDoesNotUndoARequestToStop(t *testing.T) {
	l, state := open(t, t.TempDir()), &model.State{Run: model.Run{ID: "a"}}
	for _, err := range []error{l.Save(state), l.StopFlags().RequestStop("a"), l.Save(state)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got, err := l.Find("a"); err != nil || !got.StopRequested {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestSeparateConnectionsShareTheWindow(t *testing.T) {
	home, now := t.TempDir(), time.Now()
	granted := make(chan bool, 40)
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			l, err := Open(home)
			if err != nil {
				t.Error(err)
				return
			}
			defer l.Close()
			for range 5 {
				if wait, err := l.Requests().TrySend(Send{Account: "a", Limit: 10, Window: time.Minute}, now); err != nil {
					t.Error(err)
				} else if wait == 0 {
					granted <- true
				}
			}
		})
	}
	if senders.Wait(); len(granted) != 10 {
		t.Errorf("%d requests were let through", len(granted))
	}
}

func TestAWaitingStopGoesBeforeAPoll(t *testing.T) {
	l, start := open(t, t.TempDir()), time.Now()
	try := func(account string, rank int, at time.Duration) time.Duration {
		t.Helper()
		wait, err := l.Requests().TrySend(Send{Account: account, Limit: 1, Window: time.Minute, Rank: rank}, start.Add(at))
		if err != nil {
			t.Fatal(err)
		}
		return wait
	}
	const poll, stop = 0, 4
	if try("a", poll, 0) != 0 || try("a", stop, 20*time.Second) != 40*time.Second || try("b", poll, 20*time.Second) != 0 {
		t.Error("the window is not one minute for each account")
	}
	if try("a", poll, time.Minute) == 0 || try("a", stop, time.Minute) != 0 {
		t.Error("the look took the slot that the stop waited for")
	}
	if wait := try("a", poll, -time.Hour); wait != time.Minute {
		t.Errorf("after the clock was set back the wait is %v", wait)
	}
}
