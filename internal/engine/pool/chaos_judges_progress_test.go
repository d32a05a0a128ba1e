package pool

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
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
		case played.repeated || !(earlyEnd{h, played, run}).isExplained():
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

// earlyEnd is a run that has not ended with its job's own status.
type earlyEnd struct {
	*history
	played playedRun
	run    *model.State
}

// goodReasons has, for each way in which a run can end early, what must have happened in its history.
var goodReasons = map[*msg.Template]func(earlyEnd) bool{
	msg.Interrupted:          after(ctrlC, stopCommand, fetchCommand), // a fetch ends a run whose machine is off
	msg.StoppedUnheard:       after(ctrlC, stopCommand),
	msg.BadToken:             after(expiredToken),
	msg.NoNewToken:           after(expiredToken),
	msg.InstancesGone:        after(deletedByHand),
	msg.LostTooOften:         after(outbid, takenOnDemand, spotGoes),
	msg.CutShort:             after(hostFailure, powerOff), // half of those begin with SIGTERM
	msg.StoreUnusableThere:   after(storeOutage, flakyStore),
	msg.LastCheckpointFailed: after(storeOutage, flakyStore, forgetfulStore),
	msg.RestoreFailed:        after(storeOutage, flakyStore, forgetfulStore),
	msg.KeptUnsafe:           after(storeOutage, flakyStore, forgetfulStore, cutConnection),
	msg.JobCancelled:         after(jobCancelled),

	msg.LimitSpent:      earlyEnd.hasLimit,
	msg.SilentAtLimit:   earlyEnd.hasLimit,
	msg.WentOffAtLimit:  earlyEnd.hasLimit,
	msg.OutOfTime:       earlyEnd.usedItsTime,
	msg.TimedOut:        earlyEnd.usedItsTime,
	msg.EndedUnseen:     earlyEnd.mayHaveEndedUnseen,
	msg.GoneUnseen:      earlyEnd.mayHaveEndedUnseen,
	msg.DeletedUnderJob: func(e earlyEnd) bool { return e.struck(deletedByHand) || e.gaveUpMachineUnrecorded() },
	msg.CutBeforeSaved:  func(e earlyEnd) bool { return e.mayHaveLostMachine() || e.hasLimit() || e.endNotStored() },
	// Without a token, the market cannot tell why a machine is silent, nor a new process how to log in.
	msg.Unreachable: func(e earlyEnd) bool {
		return e.struck(cutConnection) || e.struck(expiredToken) && (e.hasLimit() || e.mayHaveLostMachine())
	},
	msg.AgentSignalled: func(e earlyEnd) bool { return e.struck(expiredToken) && e.struck(hostFailure, powerOff) },
	msg.OutputNotFetched: func(e earlyEnd) bool {
		return e.struck(cutConnection, killed, expiredToken) || e.mayHaveLostMachine() || e.hasLimit() || e.gaveUpMachineUnrecorded()
	},
	msg.TooManyBadMachines: func(e earlyEnd) bool { return e.hasBadHost() || e.struck(cutConnection) },
	// An instance that was never stopped comes back on with its host, which looks like its owner's doing.
	msg.PoweredOnByOthers: func(e earlyEnd) bool { return e.played.has("--instance") && e.struck(hostOffline) },
	msg.SharedCannot: func(e earlyEnd) bool {
		return e.faultRate > 0 && strings.Contains(describe(e.run.Outcome), "submissions in a row had no clear answer")
	},
	msg.AllTooDear: func(e earlyEnd) bool {
		return e.faultRate > 0 && slices.ContainsFunc(told[*event.Rejected](e.w), func(r *event.Rejected) bool { return msg.PriceHidden.Is(r.Reason) })
	},
	msg.SharedFailed: func(e earlyEnd) bool {
		return e.struck(serverReboot) || e.struck(jobCancelled) && strings.Contains(describe(e.run.Outcome), "no longer knows batch job")
	},
	msg.MayBeOurs: func(e earlyEnd) bool { return e.faultRate > 0 || e.struck(killed) },
	// A kept machine that wakes without word of its run does not start the job again.
	msg.AgentDied: func(e earlyEnd) bool { return e.commands[0].has("--then keep") && e.struck(hostOffline) },
	// Not every market tells a failure from a power-off.
	msg.SwitchedOff: func(e earlyEnd) bool {
		stoppedForAnotherRun := len(e.runs) > 1 && e.struck(stopCommand)
		beingDeleted := e.struck(deletedByHand) && e.markets.fakeMarket != nil && e.markets.fakeMarket.Provider == "runpod" // it lists such a pod as stopped
		restoreFailedUnwatched := e.struck(forgetfulStore) && e.struck(outbid, spotGoes) && e.played.has("--detach")
		return e.struck(powerOff, hostFailure) || e.waitedForSnipe() || stoppedForAnotherRun || e.endNotStored() || beingDeleted || restoreFailedUnwatched
	},
	// An instance whose copy never ends stays locked.
	msg.MarketRefused: func(e earlyEnd) bool {
		return slices.ContainsFunc(e.run.Pool.Leases, func(l *model.Lease) bool { return l.Ownership == model.Cloned && !l.Clone.Adopted })
	},
}

func after(faults ...faultKind) func(earlyEnd) bool {
	return func(e earlyEnd) bool { return e.struck(faults...) }
}

func (e earlyEnd) isExplained() bool {
	outcome := e.run.Outcome
	if outcome.Reason == nil {
		return outcome.Status == msg.StatusGaveUp && e.hasLimit()
	}
	if e.endedByFullDisk() {
		return true
	}
	for reason, happened := range goodReasons {
		if reason.Is(outcome.Reason) {
			return happened(e)
		}
	}
	return false
}

// endedByFullDisk reports whether the user was told that. The ledger could not record it, so it may give another reason.
func (e earlyEnd) endedByFullDisk() bool {
	return e.struck(fullDisk) && e.toldOfFullDisk("error")
}

// gaveUpMachineUnrecorded reports whether snipe itself gave the run's machine up, and a full disk kept the next process from knowing that.
func (e earlyEnd) gaveUpMachineUnrecorded() bool {
	const reportedByNextProcess = 1
	return e.toldOfFullDisk("warning") && (len(e.shown("stopped")) > reportedByNextProcess || len(e.shown("rejected")) > 0)
}

func (e earlyEnd) toldOfFullDisk(eventType string) bool {
	return slices.ContainsFunc(e.shown(eventType), func(shown event.Event) bool { return strings.Contains(shown.Body.Text(msg.English), "disk full") })
}

// shown returns the run's events of one type.
func (e earlyEnd) shown(eventType string) []event.Event {
	return slices.DeleteFunc(e.w.seen(eventType), func(shown event.Event) bool { return shown.Run != e.run.ID })
}

// endNotStored reports whether the job came to its end, or to a limit, in a history in which the store could miss that.
func (e earlyEnd) endNotStored() bool { return e.struck(storeOutage) && e.jobMayHaveEnded() }

func (e earlyEnd) jobMayHaveEnded() bool {
	return slices.ContainsFunc(e.jobs.of(e.run.ID), execution.isFinished) || e.hasLimit()
}

// mayHaveLostMachine includes a tariff that has lowered the bid below the market.
func (e earlyEnd) mayHaveLostMachine() bool {
	return e.struck(losses...) || e.tariff && slices.ContainsFunc(told[*event.Bid](e.w), func(bid *event.Bid) bool {
		return min(bid.Amount, bid.Before) < bid.MinBid
	})
}

// hasLimit includes the limit that comes with a kept machine.
func (e earlyEnd) hasLimit() bool {
	return slices.ContainsFunc(e.commands, func(c command) bool { return c.has("--budget") })
}

func (e earlyEnd) usedItsTime() bool {
	const shortestTimeout = 20 * time.Minute
	return e.run.Closed.Sub(e.run.Created) >= shortestTimeout || e.struck(clockJump)
}

// waitedForSnipe reports whether the agent, or the market's timer, had reason to stop a machine whose job had not begun.
func (e earlyEnd) waitedForSnipe() bool {
	return len(e.jobs.of(e.run.ID)) == 0 && e.struck(killed, cutConnection)
}

func (e earlyEnd) mayHaveEndedUnseen() bool {
	stopUnwatched := e.run.StopRequested && e.struck(killed) && len(e.jobs.of(e.run.ID)) > 0
	// Only a store can tell that a machine was lost while nobody watched.
	cannotTell := !e.played.has("--store") || e.struck(storeOutage, powerOff, hostFailure, deletedByHand)
	return e.jobMayHaveEnded() || stopUnwatched || e.waitedForSnipe() || e.gaveUpMachineUnrecorded() || cannotTell && e.mayHaveLostMachine()
}

// judgeQueues finds a ticket that is left on a server or a cluster when all runs are over.
func (h *history) judgeQueues() (violations []string) {
	if c := h.sharedAccounts.cluster; c != nil && len(c.unfinished()) > 0 {
		violations = append(violations, fmt.Sprint("the cluster still has the jobs ", c.unfinished()))
	}
	for name, s := range h.sharedAccounts.servers {
		survey, err := s.Lab.Survey(h.w.Context(), gpu.Idleness{})
		if err != nil || len(survey.Queue) > 0 || survey.Cards[0].Reservation != "" {
			violations = append(violations, fmt.Sprintf("%s still has %+v, %v", name, survey, err))
		}
	}
	return violations
}
