package control

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Result is what has come of an action, as soon as that is settled. A run that it has begun goes on.
type Result struct {
	// ID is the run's or the sweep's. It is empty if nothing had to be started.
	ID string `json:"id,omitempty"`
	// Repeated is set if an earlier call has done it all.
	Repeated bool         `json:"repeated,omitempty"`
	Message  *msg.Message `json:"message"`
	// Refused is set if Message says why nothing was done.
	Refused bool `json:"refused,omitempty"`
}

// Err returns the reason for a refusal, or nil.
func (r Result) Err() error {
	if r.Refused {
		return r.Message
	}
	return nil
}

// Perform carries an action out, and drives any run that it begins to its end. It calls settled once, as soon as the result is known.
// A lock keeps one caller's actions apart, in all processes, from the check of its rights until the ledger has what they may spend.
func (c *Control) Perform(ctx context.Context, action Action, settled func(Result)) {
	var once sync.Once
	unlock := func() error { return nil }
	settle := func(result Result, err error) {
		once.Do(func() {
			if _ = unlock(); err != nil { // the lock ends with the process at the latest
				result = Result{Refused: true, Message: msg.From(err)}
			}
			settled(result)
		})
	}
	turn, err := pool.AwaitLock(ctx, c.env, fmt.Sprintf("caller-%.8x", sha256.Sum256([]byte(c.caller.Name))))
	if err != nil {
		settle(Result{}, err)
		return
	}
	unlock = turn.Close
	if id, err := c.doneBefore(action); id != "" || err != nil {
		settle(Result{ID: id, Repeated: true, Message: msg.DoneBefore.With("run", id)}, err)
		return
	}
	if action, err = c.check(action); err != nil {
		settle(Result{}, err)
	} else if action.Extends != "" {
		settle(c.extend(ctx, action))
	} else {
		settle(c.start(ctx, action, func(id string) { settle(Result{ID: id, Message: msg.RunBegun.With("run", id)}, nil) }))
	}
}

// start begins the action's run or sweep. Its result is used only if entered was not called, which means that nothing was begun.
func (c *Control) start(ctx context.Context, action Action, entered func(id string)) (Result, error) {
	var last atomic.Pointer[msg.Message]
	runs := c.noting(last.Store).OnEntered(entered)
	var err error
	if action.Work != nil {
		_, err = runs.Start(ctx, *action.Work)
	} else {
		_, err = runs.Up(ctx, app.UpRequest{Name: action.Up, Draft: job.NewDraft(), Caller: job.Caller{Name: c.caller.Name}})
	}
	return Result{Message: cmp.Or(last.Load(), msg.Interrupted.With())}, err
}

func (c *Control) extend(ctx context.Context, action Action) (Result, error) {
	answer, err := c.runs.Extend(ctx, action.Extends, action.Extension)
	if err == nil && action.Request != "" {
		// If this fails, a repeated request extends again, but still within the allowance.
		_ = c.env.Ledger.Mark(c.markOf(action.Request), c.env.Now())
	}
	return Result{ID: action.Extends, Message: answer}, err
}

func (c *Control) markOf(request string) string { return "request/" + c.caller.Name + "/" + request }

// doneBefore returns the run or the sweep of an earlier action with the same request, or "".
func (c *Control) doneBefore(action Action) (string, error) {
	switch {
	case action.Request == "":
		return "", nil
	case action.Extends != "" && !c.env.Ledger.Marked(c.markOf(action.Request)).IsZero():
		return action.Extends, nil
	}
	runs, runsErr := c.env.Ledger.OfCaller(c.caller.Name)
	sweeps, sweepsErr := c.env.Ledger.Sweeps().OfCaller(c.caller.Name)
	for _, run := range runs {
		if run.Job.Caller.Request == action.Request {
			return cmp.Or(run.Job.InSweep.ID, run.ID), nil
		}
	}
	for _, sweep := range sweeps {
		if sweep.Run.Job.Caller.Request == action.Request {
			return sweep.ID, nil
		}
	}
	return "", cmp.Or(runsErr, sweepsErr)
}

// FirstTime reports whether a message of that id is new, and remembers it across restarts.
func (c *Control) FirstTime(id string) bool {
	key := c.markOf("message/" + id)
	if !c.env.Ledger.Marked(key).IsZero() {
		return false
	}
	_ = c.env.Ledger.Mark(key, c.env.Now()) // a full disk must not keep anyone from stopping a machine
	return true
}
