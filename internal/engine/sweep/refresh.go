package sweep

import (
	"cmp"
	"context"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Refresh asks the markets and the machines about a sweep that nobody drives, and records what it learns. It can change nothing there.
// It reports whether a process drives the sweep. An error means that some trials may be shown as they were.
func Refresh(ctx context.Context, env *engine.Env, known *model.Sweep) (driven bool, err error) {
	const timeout = 2 * time.Minute
	held, err := env.Ledger.Files().TryLock(lockName(known.Name))
	if held == nil {
		return err == nil, err
	}
	defer held.Close()
	if known.Outcome != nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	quiet := env.ReadOnly()
	quiet.Show = func(event.Event) {}
	return false, survey{env: quiet}.run(ctx, known, func(b *board, holder *model.State) error {
		post, _ := pool.PostOf(holder)
		if post.Lease.Rented() {
			return away{board: b, holder: holder, post: post}.settle(ctx)
		}
		return survey{env: quiet}.catchUp(ctx, b, post)
	})
}

// survey goes through a sweep's machines once, for the holder of its lock.
type survey struct {
	env      *engine.Env
	collects bool
}

// run reads the machines that are at work, and passes each other holder that has trials to ended.
func (s survey) run(ctx context.Context, known *model.Sweep, ended func(*board, *model.State) error) error {
	sweep, err := reload(s.env, known)
	if err != nil {
		return err
	}
	b, err := openBoard(s.env, sweep)
	if err != nil {
		return err
	}
	defer b.close()
	holders, err := b.holders()
	over := err == nil
	for _, holder := range holders {
		seen := pool.Refresh(ctx, s.env, &holder)
		post, _ := pool.PostOf(seen.State)
		over = over && !atWork(*seen.State)
		switch {
		case len(b.find(holder.ID, unsettled...)) == 0:
		case seen.Stale != nil:
			err = cmp.Or(err, seen.Stale)
		case seen.Outcome == nil && !post.Lease.Off():
			err = cmp.Or(err, s.catchUp(ctx, b, post))
		default:
			err = cmp.Or(err, ended(b, seen.State))
		}
	}
	if outcome := b.outcomeFor(nil); over && outcome.Reason == nil { // the chat is not told, because the sweep's machines have done that
		b.conclude(outcome)
	}
	return err
}

func (s survey) catchUp(ctx context.Context, b *board, post pool.Post) error {
	return pool.Visit(ctx, s.env, post, func(client agent.Client) error {
		return visit{board: b, post: post, client: client, collects: s.collects}.catchUp(ctx)
	})
}

// Logs shows a trial's output. With follow it goes on until the trial has left its machine.
func Logs(ctx context.Context, env *engine.Env, sweep *model.Sweep, id string, follow bool) error {
	const whileDriven, otherwise = 400 * time.Millisecond, 3 * time.Second
	for shown := map[string]int64{}; ; {
		driven, stale := Refresh(ctx, env, sweep)
		run, err := env.Ledger.Find(id)
		if err != nil {
			return err
		}
		show := func(a *model.Attempt, body event.Body) {
			env.Show(event.Event{Time: env.Now(), Run: id, Attempt: a.Number, Body: body})
		}
		if err := attempt.ShowLogs(env.Ledger, run, shown, show); err != nil {
			return err
		}
		if stale != nil {
			show(run.Attempt(), &event.Warning{Message: msg.NotFresh.With("run", run.Name, "detail", stale)})
		}
		if !follow || stale != nil || !run.At(model.Running) {
			return nil //nolint:nilerr // what is known has been shown, with a warning
		}
		pause := otherwise
		if driven {
			pause = whileDriven
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
