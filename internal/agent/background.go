package agent

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/background"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// firstNotice keeps the wait from being announced for a helper that is still starting, or for a trainer's last workers.
	firstNotice = time.Second
	// nextNotice is how soon a change in what is waited for is announced again.
	nextNotice = 10 * time.Minute
	// maxBackgroundPoll is short enough to see the commands of a loop.
	maxBackgroundPoll = 2 * time.Second
)

// leftovers are the processes that a command has left running.
type leftovers interface {
	// list returns them, unless they cannot be seen just now.
	list() (processes []proc.Process, known bool)
	// missed reports whether there were some that list never returned.
	missed() bool
}

// treeLeftovers are the processes of a job that runs on the machine itself.
type treeLeftovers struct {
	tree *proc.Tree
	// atExit is listed first, because work that crashes as it starts may be gone by the next poll.
	atExit []proc.Process
}

func (l *treeLeftovers) list() ([]proc.Process, bool) {
	if len(l.atExit) == 0 {
		return l.tree.Processes(), true
	}
	first := l.atExit
	l.atExit = nil
	return first, true
}

func (*treeLeftovers) missed() bool { return false }

// awaitBackground waits for the work that the command has left running. It returns errStatusUnknown
// if there was any, and errSignalled if the user interrupts.
func (r *running) awaitBackground(ctx context.Context, status int, left leftovers, interrupts <-chan struct{}) error {
	judge := background.Judge{CommandFailed: status != 0, Services: r.services, CardsBusy: func() bool { return r.CardsBusy(ctx) }}
	began := time.Now()
	noticeDue := began.Add(firstNotice)
	var announced []string
	for {
		processes, known := left.list()
		var verdict background.Verdict
		if known {
			verdict = judge.Assess(time.Now(), background.Observe(processes))
		}
		if verdict.Over {
			if len(verdict.Work) > 0 {
				r.Alert(msg.BackgroundGivenUp.With("work", verdict.Work, "duration", verdict.Timeout))
			}
			if judge.SawWork() || left.missed() {
				return errStatusUnknown
			}
			return nil
		}
		if len(verdict.Work) > 0 && time.Now().After(noticeDue) && !slices.Equal(verdict.Work, announced) {
			r.Notice(msg.WaitingForBackground.With("status", status, "work", verdict.Work))
			announced, noticeDue = verdict.Work, time.Now().Add(nextNotice)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-interrupts:
			return errSignalled
		case <-time.After(min(50*time.Millisecond+time.Since(began)/10, maxBackgroundPoll)):
		}
	}
}
