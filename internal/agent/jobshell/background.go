package jobshell

import (
	"context"
	"slices"
	"syscall"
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
	// maxCommandPoll is longer, because it goes on for the whole of every job.
	maxCommandPoll = 5 * time.Second
	// reportLag is how long after a process's end the reaper may report it.
	reportLag = 300 * time.Millisecond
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

// excuseSetup keeps the end of what the setup started from counting for the job.
func (r *running) excuseSetup() {
	for _, p := range r.services {
		r.tally.Excuse(p.PID)
	}
	for _, launch := range r.Shell.launches().Read() {
		r.tally.Excuse(launch.PID)
	}
}

// lookout returns a function that polls the running command once, and says when to do so again.
func (r *running) lookout(ctx context.Context) func() <-chan time.Time {
	lookout := background.Lookout{Services: r.services, CardsBusy: func() bool { return r.CardsBusy(ctx) }, Command: r.reaper.CommandPID, Tally: &r.tally}
	began := time.Now()
	return func() <-chan time.Time {
		viewers := lookout.Assess(time.Now(), background.Observe(r.tree.Processes()))
		if len(viewers) > 0 && !r.viewerEnded {
			r.viewerEnded = true
			r.Notice(msg.ViewerEnded.With("viewer", background.Label(viewers[0].Process)))
		}
		for _, p := range viewers {
			p.Signal(syscall.SIGTERM)
		}
		return time.After(min(50*time.Millisecond+time.Since(began)/10, maxCommandPoll))
	}
}

// commandStatus returns the command's exit status. It is 0 if the command ended only because snipe ended its viewer, such as `tail -f`.
func (r *running) commandStatus() int {
	status := r.reaper.Command().Status
	if r.viewerEnded && status == proc.Terminated {
		return 0
	}
	return status
}

// awaitBackground waits for the work that the command has left running, and returns the job's status.
// It returns errStatusUnknown if that is only the command's, and errSignalled if the user interrupts.
func (r *running) awaitBackground(ctx context.Context, status int, left leftovers, interrupts <-chan struct{}) (int, error) {
	judge := background.Judge{CommandFailed: status != 0, Services: r.services, CardsBusy: func() bool { return r.CardsBusy(ctx) }, Tally: &r.tally}
	commandEnd := time.Now()
	noticeDue := commandEnd.Add(firstNotice)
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
			if status != 0 {
				return status, nil
			}
			return r.backgroundStatus(commandEnd, left)
		}
		if len(verdict.Work) > 0 && time.Now().After(noticeDue) && !slices.Equal(verdict.Work, announced) {
			r.Notice(msg.WaitingForBackground.With("status", status, "work", verdict.Work))
			announced, noticeDue = verdict.Work, time.Now().Add(nextNotice)
		}
		select {
		case <-ctx.Done():
			return status, nil
		case <-interrupts:
			return status, ErrSignalled
		case <-time.After(min(50*time.Millisecond+time.Since(commandEnd)/10, maxBackgroundPoll)):
		}
	}
}

// backgroundStatus returns the status of a job whose command succeeded, once there is no more work to wait for.
func (r *running) backgroundStatus(commandEnd time.Time, left leftovers) (int, error) {
	settle := func() background.Outcome {
		return r.tally.Settle(commandEnd, r.reaper.Orphans(), r.Shell.launches().Read(), func(pid int) bool {
			_, alive := proc.Find(pid)
			return alive
		})
	}
	outcome := settle()
	if outcome.Unknown {
		time.Sleep(reportLag)
		outcome = settle()
	}
	switch {
	case outcome.Failed != "":
		r.Alert(msg.BackgroundFailed.With("work", outcome.Failed, "status", outcome.Status))
		return outcome.Status, nil
	case outcome.Unknown || left.missed():
		return 0, ErrStatusUnknown
	}
	return 0, nil
}
