package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// judgeSuccess finds a run that is said to have succeeded although its job did not, or its results are not safe.
func (h *history) judgeSuccess() (violations []string) {
	for _, played := range h.runs {
		run := h.state(played.id)
		switch {
		case played.verb != verbRun || run.Outcome == nil || !run.Outcome.Succeeded():
		case played.status != 0 || !slices.ContainsFunc(h.jobs.of(run.ID), execution.isFinished):
			violations = append(violations, run.ID+" counts as a success, and its job did not succeed")
		case played.has("--output") && !h.resultsAreSafe() && len(h.w.leftovers()) == 0 && !h.struck(deletedByHand):
			violations = append(violations, run.ID+" counts as a success, and its results are neither safe nor known to be left")
		}
	}
	return violations
}

// judgeProgress finds a run that is still open on a calm day, or that has ended before its job for a reason that nothing explains.
func (h *history) judgeProgress() (violations []string) {
	for _, played := range h.runs {
		run := h.state(played.id)
		switch {
		case run.Closed.IsZero():
			violations = append(violations, run.ID+" is still open")
		case played.verb != verbRun || run.Outcome.Reason == nil && run.Outcome.Status == played.status:
		case played.repeated || !h.explains(played, run):
			violations = append(violations, fmt.Sprintf("%s did not finish: %s", run.ID, describe(run.Outcome)))
		}
	}
	return violations
}

func describe(outcome *model.Outcome) string {
	if outcome.Reason == nil {
		return fmt.Sprint("status ", outcome.Status)
	}
	return outcome.Reason.Code + ": " + outcome.Reason.In(msg.English)
}

// causes has the faults that are a good reason for each way in which a run can end early.
var causes = map[*msg.Template][]faultKind{
	msg.Interrupted:          {ctrlC, stopCommand, fetchCommand}, // a fetch ends a run whose machine is off
	msg.BadToken:             {expiredToken},
	msg.SwitchedOff:          {powerOff, hostFailure}, // not every market tells a failure from a power-off
	msg.DeletedUnderJob:      {deletedByHand},
	msg.InstancesGone:        {deletedByHand},
	msg.LostTooOften:         {outbid, takenOnDemand, spotGoes},
	msg.OutputNotFetched:     append([]faultKind{cutConnection, killed}, losses...),
	msg.StoreUnusableThere:   {storeOutage, flakyStore},
	msg.LastCheckpointFailed: {storeOutage, flakyStore},
	msg.RestoreFailed:        {storeOutage, flakyStore, forgetfulStore},
	msg.CutBeforeSaved:       losses,
	msg.StoppedUnheard:       {ctrlC, stopCommand},
	msg.SiteFailed:           {serverReboot},
	msg.JobCancelled:         {jobCancelled},
}

// explains reports whether something in the history is a good reason for the way in which a run has ended.
func (h *history) explains(played playedRun, run *model.State) bool {
	const shortestTimeout = 20 * time.Minute
	reason, executions := run.Outcome.Reason, h.jobs.of(run.ID)
	hasLimit := slices.ContainsFunc(h.commands, func(c command) bool { return c.has("--budget") })
	switch {
	case reason == nil:
		return run.Outcome.Status == msg.StatusGaveUp && hasLimit
	case msg.LimitSpent.Is(reason), msg.SilentAtLimit.Is(reason), msg.WentOffAtLimit.Is(reason):
		return hasLimit
	case msg.OutOfTime.Is(reason), msg.TimedOut.Is(reason):
		return run.Closed.Sub(run.Created) >= shortestTimeout || h.struck(clockJump)
	case msg.TooManyBadMachines.Is(reason):
		return h.hasBadHost() || h.struck(cutConnection)
	case msg.MarketRefused.Is(reason): // an instance whose copy never ends stays locked
		return slices.ContainsFunc(run.Pool.Leases, func(l *model.Lease) bool { return l.Ownership == model.Cloned && !l.Clone.Adopted })
	case msg.MayBeOurs.Is(reason):
		return h.faultRate > 0 || h.struck(killed)
	case msg.SwitchedOff.Is(reason) && len(executions) == 0 && h.struck(killed):
		return true // the agent or the market's timer has stopped a machine that was waiting for snipe
	case msg.EndedUnseen.Is(reason), msg.GoneUnseen.Is(reason):
		// Only a store can tell that a machine was lost while nobody watched.
		cannotTell := !played.has("--store") || h.struck(storeOutage, powerOff, hostFailure, deletedByHand)
		neverBegan := len(executions) == 0 && h.struck(killed, cutConnection, powerOff, deletedByHand, hostFailure)
		return slices.ContainsFunc(executions, execution.isFinished) || hasLimit || neverBegan || cannotTell && h.struck(losses...)
	}
	for template, faults := range causes {
		if template.Is(reason) {
			return h.struck(faults...)
		}
	}
	return false
}

// judgeQueues finds a ticket that is left on a server or a cluster when all runs are over.
func (h *history) judgeQueues() (violations []string) {
	if c := h.sites.cluster; c != nil && len(c.unfinished()) > 0 {
		violations = append(violations, fmt.Sprint("the cluster still has the jobs ", c.unfinished()))
	}
	for name, s := range h.sites.servers {
		survey, err := s.Lab.Survey(h.w.Context(), gpu.Idleness{})
		if err != nil || len(survey.Queue) > 0 || survey.Cards[0].Claim != "" {
			violations = append(violations, fmt.Sprintf("%s still has %+v, %v", name, survey, err))
		}
	}
	return violations
}
