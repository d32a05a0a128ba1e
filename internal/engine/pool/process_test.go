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
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// process is one snipe process. Killing it cuts its ledger, its network and its terminal,
// so that whatever it goes on to do, as it unwinds, changes nothing.
type process struct {
	ctx  context.Context
	env  *engine.Env
	kill func()
	dead atomic.Bool
	// step is called before and after each thing that the process does to the world.
	step func()
}

var errKilled = errors.New("killed")

func (w *world) newProcess(step func()) *process {
	book, err := ledger.Open(w.env.Ledger.Home())
	w.must(err)
	ctx, cancel := context.WithCancel(w.Context())
	p := &process{ctx: ctx, env: new(*w.env), step: step}
	p.kill = sync.OnceFunc(func() {
		p.dead.Store(true)
		_ = book.Close()
		cancel()
	})
	w.mu.Lock()
	w.closers = append(w.closers, p.kill)
	w.mu.Unlock()
	p.env.Ledger, p.env.Transport, p.env.StoreTransport = book, processTransport{p, w.env.Transport}, processTransport{p, w.env.StoreTransport}
	p.env.Sent = &ratelimit.Memory{}
	p.env.Show = func(e event.Event) {
		if p.alive() {
			w.env.Show(e)
		}
	}
	p.env.Connect = func(ctx context.Context, target remote.Target, progress func(sent, total int64)) (agent.Link, error) {
		if p.dead.Load() {
			return nil, errKilled
		}
		link, err := w.env.Connect(ctx, target, progress)
		if err != nil {
			return nil, err
		}
		return processLink{p, link}, nil
	}
	p.env.Reach = func(ctx context.Context, shared account.SharedAccount, progress func(sent, total int64)) (agent.Link, error) {
		if p.dead.Load() {
			return nil, errKilled
		}
		link, err := w.env.Reach(ctx, shared, progress)
		if err != nil {
			return nil, err
		}
		return processLink{p, link}, nil
	}
	return p
}

func (p *process) alive() bool {
	if !p.dead.Load() {
		p.step()
	}
	return !p.dead.Load()
}

type processTransport struct {
	*process
	next http.RoundTripper
}

func (t processTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.alive() {
		return nil, errKilled
	}
	reply, err := t.next.RoundTrip(r)
	if !t.alive() {
		return nil, errKilled
	}
	return reply, err
}

type processLink struct {
	*process
	agent.Link
}

func (p processLink) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	if !p.alive() {
		return errKilled
	}
	err := p.Link.Call(ctx, args, stdin, stdout)
	if !p.alive() {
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
	refuse := func(change, table string) {
		if full {
			fmt.Fprintf(&script, "CREATE TRIGGER IF NOT EXISTS no_%[1]s_%[2]s BEFORE %[1]s ON %[2]s BEGIN SELECT RAISE(FAIL, 'disk full'); END;", change, table)
		} else {
			fmt.Fprintf(&script, "DROP TRIGGER IF EXISTS no_%s_%s;", change, table)
		}
	}
	for _, table := range []string{"runs", "events", "sends", "waiters", "host_keys", "cache", "attempts", "leases", "tickets"} {
		refuse("INSERT", table)
	}
	refuse("UPDATE", "runs")
	_, err = db.Exec("BEGIN IMMEDIATE;" + script.String() + "COMMIT")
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
