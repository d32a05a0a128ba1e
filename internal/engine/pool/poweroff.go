package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// A power-off that the market does not answer for was the job's doing or the user's. The job may well have finished,
// so the run ends and its disk is kept. Only the user can have it go on.

// endSwitchedOff ends the run of a machine that was switched off or deleted under its job.
func (c *controller) endSwitchedOff(ctx context.Context, claim provider.Claim) error {
	a, cause := c.Live(), msg.BySomeone.With()
	if c.PowerOff != "" && a.Go {
		cause = msg.ByTheJob.With("command", c.PowerOff)
	}
	reason := msg.SwitchedOff.With("instance", a.Instance, "cause", cause, "run", c.ID)
	if claim.ID == "" {
		reason = msg.DeletedUnderJob.With("instance", a.Instance, "run", c.ID)
	}
	a.JobStarted = a.JobStarted || a.Go
	c.checkpointIsSafe(ctx) // this notes what was saved while nobody watched
	c.Outcome = &model.Outcome{Status: msg.StatusFailed, Reason: reason}
	c.emit(&event.Error{Message: reason})
	return c.concludeOff(ctx, claim)
}

// mayGoOnAgain reports whether the run was ended by something other than its job's end or the user's word to snipe.
func mayGoOnAgain(run *model.State) bool {
	return run.Outcome != nil && slices.ContainsFunc(
		[]*msg.Template{msg.SwitchedOff, msg.DeletedUnderJob, msg.StoppedForSilence, msg.AgentSignalled},
		func(t *msg.Template) bool { return t.Is(run.Outcome.Reason) })
}

// Reopen lets [Resume] go on with a run that a power-off has ended, as it would after a loss.
func Reopen(ctx context.Context, env *engine.Env, ref string) error {
	known, err := env.Ledger.Find(ref)
	if err != nil {
		return err
	}
	Refresh(ctx, env, known) // nobody may have noticed the power-off yet
	c, leave, err := takeUp(ctx, env, known.ID)
	if err != nil {
		return err
	}
	defer leave()
	if c.Outcome == nil {
		return nil
	}
	namesakes, err := env.Ledger.Named(c.Name)
	if err != nil {
		return err
	}
	if !mayGoOnAgain(c.State) || namesakes[0].ID != c.ID {
		return msg.NotInterrupted.With("run", c.ID)
	}
	if c.Live() != nil {
		return msg.StopIncomplete.With("run", c.Name)
	}
	c.Attempt().Lost = true
	c.Outcome, c.Closed, c.Collected, c.Looks, c.Reopened = nil, time.Time{}, nil, 0, env.Now()
	if err := errors.Join(env.Ledger.RefuseStop(c.ID), env.Ledger.Save(c.State)); err != nil {
		return msg.LedgerWriteFailed.With("detail", err)
	}
	return nil
}
