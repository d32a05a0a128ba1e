package run

import (
	"cmp"
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/transfer"
)

// FetchRequest says what `snipe fetch` brings. Empty fields mean what the run itself would have done.
type FetchRequest struct {
	Run string
	// Path is relative to the job's folder, and To is a folder here.
	Path, To string
}

// Fetch brings a run's results home, from wherever that costs least, and returns the exit status.
// Starting a machine for it is a run of its own, with all of a run's care for the bill.
func Fetch(ctx context.Context, env *Env, request FetchRequest) (int, error) {
	state, err := findFetchable(env, request.Run)
	if err != nil {
		return 0, err
	}
	// With no store, only the disk can tell whether the job of a machine that is off has ended.
	now := Refresh(ctx, env, state)
	if !now.Driven && now.Live() != nil && !now.Live().OffSince.IsZero() && !now.Live().Outlived {
		if err := Stop(ctx, env, state.ID); err != nil {
			return 0, err
		}
	}
	c, err := reopen(env, state.ID)
	if err != nil {
		return 0, err
	}
	defer c.close()
	c.recorded.Store(false) // another process may be driving it
	errand, err := c.errand(request)
	if err != nil {
		return 0, err
	}
	if done, err := c.fetchCheaply(ctx, &errand); done || err != nil {
		if err == nil {
			markCollected(env, c.ID, errand.Output)
			now.Collected = append(now.Collected, errand.Output)
			if reminder := now.NeedsAHand(); reminder != nil {
				c.warn(reminder)
			}
		}
		return 0, err
	}
	return start(ctx, env, errand, false, c.Config)
}

// findFetchable passes over earlier fetches, and renewals, when it looks for the latest run.
func findFetchable(env *Env, ref string) (*ledger.State, error) {
	const mostRenewals = 200 // in a row; months of them on a full account
	state, err := env.Ledger.Find(ref)
	if err == nil && ref == "" && state.Job.Renews {
		runs, _ := env.Ledger.Recent(mostRenewals) // then the user is asked to name one
		if at := slices.IndexFunc(runs, func(run ledger.State) bool { return !run.Job.Renews }); at >= 0 {
			state = &runs[at]
		}
	}
	if err == nil && state.Job.Fetches != "" {
		return env.Ledger.Find(state.Job.Fetches)
	}
	return state, err
}

// errand is the job that fetches from the run's last machine.
func (c *controller) errand(request FetchRequest) (job.Job, error) {
	j := job.Job{Fetches: c.ID, Output: cmp.Or(request.Path, c.Job.Output), OutputTo: request.To, Timeout: time.Hour}
	if j.Output == "" && c.Job.Checkpoint != "" {
		j.Output = agent.CheckpointSource(c.Job.Checkpoint).Dir
	}
	if j.Output = path.Clean(filepath.ToSlash(j.Output)); j.OutputTo == "" {
		j.OutputTo = job.LandingPlace(cmp.Or(c.Job.Workdir, c.Job.Cwd), j.Output)
	}
	if request.Path+c.Job.Output+c.Job.Checkpoint == "" {
		if j.Output = ""; c.Outcome == nil || !msg.EndedUnseen.Is(c.Outcome.Reason) { // else its log is worth the trip
			return j, msg.NothingToFetch.With("run", c.Name)
		}
	}
	if a := lastWorked(c.State); a != nil && !a.Release && a.Claim == 0 {
		j.On, j.Instances, j.RemoteDir, j.Spot = []string{a.Account}, []string{a.Instance}, a.Dir, a.Spot()
		j.Notify, j.MaxPrice, j.Tariff = c.Job.Notify, c.Job.MaxPrice, c.Job.Tariff
		if c.Job.HasDeadline() && !a.Spot() {
			j = j.OnDemand()
		}
	}
	return j, nil
}

// fetchCheaply tries the store, and a machine that is on anyway.
func (c *controller) fetchCheaply(ctx context.Context, errand *job.Job) (done bool, err error) {
	var got transfer.Received
	switch done, err = c.fetchStored(ctx, errand); {
	case done || err != nil:
		return done, err
	case c.Live() != nil && c.Live().OffSince.IsZero() && c.Live().Dir != "":
		c.peeking = true
		err = c.withAgent(ctx, 0, func(client agent.Client) (err error) {
			got, err = client.Fetch(ctx, c.Live().Dir, errand.Output, errand.OutputTo)
			return err
		})
	case c.seatOf(lastWorked(c.State)) != nil:
		a := lastWorked(c.State)
		s := c.seatOf(a)
		if err = s.connect(ctx); err == nil {
			got, err = s.client(s.link).Fetch(ctx, a.Dir, errand.Output, errand.OutputTo)
		}
	case len(errand.Instances) == 0:
		return false, msg.NoDiskLeft.With("run", c.Name)
	default:
		return false, nil
	}
	if err = cmp.Or(err, c.sayReceived(got, errand.OutputTo, true)); err != nil {
		a := cmp.Or(lastWorked(c.State), c.Attempt())
		return true, msg.OutputNotFetched.With("path", errand.Output, "dir", a.Dir, "instance", a.Instance, "detail", err)
	}
	return true, nil
}

// fetchStored restores what the agent put in the store: the results, or else the checkpoint that stands for them.
func (c *controller) fetchStored(ctx context.Context, errand *job.Job) (done bool, err error) {
	store, err := c.reachableStore()
	name := agent.OutputName(c.Name)
	if errand.Output != c.Job.Output {
		name = c.Name
	}
	wantsCheckpoint := c.Job.Checkpoint != "" && errand.Output == agent.CheckpointSource(c.Job.Checkpoint).Dir
	if a := lastWorked(c.State); store == nil || name == c.Name && (!wantsCheckpoint || a != nil && a.Result != nil && !a.Result.Saved()) {
		return false, err
	}
	m, err := checkpoint.Latest(ctx, store, name, c.ID)
	if errors.Is(err, checkpoint.ErrNotFound) {
		return false, nil
	}
	var restored checkpoint.Restored
	if err == nil {
		restored, err = checkpoint.Restore(ctx, store, m, errand.OutputTo, checkpoint.RestoreOptions{Progress: c.transfer(errand.Output, true)})
	}
	if err != nil && len(errand.Instances) > 0 && ctx.Err() == nil { // the disk may still have them
		c.warn(msg.RestoreFailed.With("name", name, "detail", err))
		return false, nil
	} else if err != nil {
		return false, msg.RestoreFailed.With("name", name, "detail", err)
	}
	return true, c.sayReceived(transfer.Received{Files: m.Files, Bytes: m.Bytes, Aside: restored.Aside}, errand.OutputTo, true)
}

// retrieve is an errand's work, once its machine answers.
func (c *controller) retrieve(ctx context.Context) error {
	a := c.Live()
	if a.SelfStopping { // then the timer could only cut a long download short
		c.clearGuard(ctx)
	}
	c.catchUpFetched(ctx)
	c.Outcome = &ledger.Outcome{}
	if c.Job.Output != "" {
		var got transfer.Received
		err := c.withAgent(ctx, sshPatience, func(client agent.Client) (err error) {
			got, err = client.Fetch(ctx, a.Dir, c.Job.Output, c.Job.OutputTo)
			return err
		})
		if err = cmp.Or(err, c.sayReceived(got, c.Job.OutputTo, true)); err != nil {
			c.Outcome = nil
			return cmp.Or[error](ctx.Err(), msg.OutputNotFetched.With("path", c.Job.Output, "dir", a.Dir, "instance", a.Instance, "detail", err))
		}
	}
	markCollected(c.env, c.Job.Fetches, c.Job.Output)
	c.enter(ledger.Stopping)
	return nil
}

// catchUpFetched reads the rest of the fetched run's log, and how its job ended.
func (c *controller) catchUpFetched(ctx context.Context) {
	amend(c.env, c.Job.Fetches, func(fetched *ledger.State) {
		a := fetched.Attempt()
		if a == nil || a.Instance != c.Live().Instance {
			return
		}
		log, offset, err := openLog(c.env.Ledger.LogPath(fetched.ID, a.Folder(fetched.ID)))
		if err != nil {
			return
		}
		defer log.Close()
		_ = c.withAgent(ctx, 0, func(client agent.Client) error { // the results matter more
			client.Folder = a.Folder(fetched.ID)
			return client.Peek(ctx, agent.Offsets{Log: offset, Events: a.EventsRead}, func(update agent.Update) (bool, error) {
				_, err := log.WriteAt(update.Log, update.Next.Log-int64(len(update.Log)))
				if update.Event != nil && fetched.Outcome != nil && msg.EndedUnseen.Is(fetched.Outcome.Reason) {
					if result, ok := update.Event.Body.(*event.Finished); ok {
						a.JobStarted, a.Result, fetched.Outcome = true, result, outcomeOf(result)
						if a.AtMost && result.HoldUntil.IsZero() && fetched.Job.Then != job.Keep && update.Event.Time.After(a.Began) {
							a.OffSince, a.AtMost = update.Event.Time.Add(time.Minute), false
						}
						c.notice(msg.EndedAway.With("result", result.Text(c.env.Lang)))
					}
				}
				return false, err
			})
		})
	})
}

func markCollected(env *Env, run, path string) {
	amend(env, run, func(state *ledger.State) {
		if state.Outcome != nil && !slices.Contains(state.Collected, path) {
			state.Collected = append(state.Collected, path)
		}
	})
}

// amend changes a run that nobody drives. What it adds is a convenience, so a failure is passed over.
func amend(env *Env, run string, change func(*ledger.State)) {
	lock, _ := env.Ledger.TryLock(run)
	if lock == nil {
		return
	}
	defer lock.Close()
	if state, err := env.Ledger.Find(run); err == nil {
		change(state)
		_ = env.Ledger.Save(state)
	}
}
