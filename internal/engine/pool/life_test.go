package pool

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// life is one controller process. Killing it cuts its ledger, its network and its terminal,
// so that whatever it goes on to do, as it unwinds, changes nothing.
type life struct {
	ctx  context.Context
	env  *engine.Env
	kill func()
	dead atomic.Bool
	// step is called before and after each thing that the process does to the world.
	step func()
}

var errKilled = errors.New("killed")

func (w *world) newLife(step func()) *life {
	book, err := ledger.Open(w.env.Ledger.Home())
	w.must(err)
	ctx, cancel := context.WithCancel(w.Context())
	l := &life{ctx: ctx, env: new(*w.env), step: step}
	l.kill = sync.OnceFunc(func() {
		l.dead.Store(true)
		_ = book.Close()
		cancel()
	})
	w.closers = append(w.closers, l.kill)
	l.env.Ledger, l.env.Transport, l.env.StoreTransport = book, lifeTransport{l, w.env.Transport}, lifeTransport{l, w.env.StoreTransport}
	l.env.Show = func(e event.Event) {
		if l.alive() {
			w.env.Show(e)
		}
	}
	l.env.Connect = func(ctx context.Context, target remote.Target, progress func(sent, total int64)) (agent.Link, error) {
		if l.dead.Load() {
			return nil, errKilled
		}
		link, err := w.env.Connect(ctx, target, progress)
		if err != nil {
			return nil, err
		}
		return lifeLink{l, link}, nil
	}
	return l
}

func (l *life) alive() bool {
	if !l.dead.Load() {
		l.step()
	}
	return !l.dead.Load()
}

type lifeTransport struct {
	*life
	next http.RoundTripper
}

func (t lifeTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.alive() {
		return nil, errKilled
	}
	reply, err := t.next.RoundTrip(r)
	if !t.alive() {
		return nil, errKilled
	}
	return reply, err
}

type lifeLink struct {
	*life
	agent.Link
}

func (l lifeLink) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	if !l.alive() {
		return errKilled
	}
	err := l.Link.Call(ctx, args, stdin, stdout)
	if !l.alive() {
		return errKilled
	}
	return err
}

// fillDisk makes every write to the ledger fail, or work again.
func (w *world) fillDisk(full bool) {
	db, err := sql.Open("sqlite", filepath.Join(w.env.Ledger.Home(), "ledger.db")+"?_pragma=busy_timeout(10000)&_pragma=synchronous(OFF)")
	w.must(err)
	defer db.Close()
	var script strings.Builder
	for _, table := range []string{"runs", "events", "sends", "waiters", "host_keys", "cache", "attempts"} {
		if full {
			fmt.Fprintf(&script, "CREATE TRIGGER IF NOT EXISTS full_%[1]s BEFORE INSERT ON %[1]s BEGIN SELECT RAISE(FAIL, 'disk full'); END;", table)
		} else {
			fmt.Fprintf(&script, "DROP TRIGGER IF EXISTS full_%s;", table)
		}
	}
	_, err = db.Exec(script.String())
	w.must(err)
}

func TestARunWhoseSecretsCannotBeKeptIsNotLeftOpen(t *testing.T) {
	simulate(t, hosts(host(hostA)), func(w *world) {
		w.env.Random = func() float64 { return 0 }
		testfiles.Tree{"state/runs/222222/private.json/in-the-way": ""}.Write(w, w.dir)
		w.refused(msg.LedgerWriteFailed, "--type 4090 --env A=b -- train 1")
		if open, err := w.env.Ledger.OpenIDs(); err != nil || len(open) > 0 {
			w.Errorf("open: %v, %v", open, err)
		}
	})
}
