package guard

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// An agent of the first release looks after both a job and the bill. Once any later job has started on its machine,
// it goes on with its own job, but never stops the machine.

// firstReleaseAgents finds such agents beside that folder. It returns their jobs,
// and whether one is only holding the machine for its owner.
func firstReleaseAgents(beside protocol.Folder) (jobs []protocol.Use, holding bool) {
	for _, f := range beside.Siblings() {
		if !f.FromFirstRelease() || !f.Alive() {
			continue
		}
		var run string
		var result *event.Finished
		for _, r := range f.Records() {
			switch body := r.Event.Body.(type) {
			case *event.Started:
				run, result = r.Event.Run, nil
			case *event.Finished:
				result = body
			}
		}
		switch {
		case result != nil:
			holding = holding || !result.HoldUntil.IsZero()
		case run != "":
			jobs = append(jobs, protocol.Use{Kind: protocol.UseJob, What: run})
		default: // an agent without a command puts its spec away when it is told to go, and then holds the machine
			spec, err := f.ReadSpec()
			holding = holding || f.Asked(protocol.Go) && (err != nil || spec.Over)
		}
	}
	return jobs, holding
}

func firstReleaseJobs(beside protocol.Folder) []protocol.Use {
	jobs, _ := firstReleaseAgents(beside)
	return jobs
}

// holdJustEnded reports whether a first-release agent has just ended its hold because someone logged in.
// That login may have been the new job's own.
func holdJustEnded(beside protocol.Folder, now time.Time) bool {
	const moment = 5 * time.Minute // sending the agent may take that long
	for _, f := range beside.Siblings() {
		if !f.FromFirstRelease() {
			continue
		}
		for _, r := range f.Records() {
			notice, isNotice := r.Event.Body.(*event.Notice)
			if isNotice && msg.HoldClaimed.Is(notice.Message) && now.Sub(r.Event.Time) < moment {
				return true
			}
		}
	}
	return false
}

// inheritBill makes another computer's job responsible for the bill, if its arrival makes a first-release agent give the bill up.
// If that agent is still running a job, nothing shows whether it was to stop the machine. The machine is then kept on, and the chat is told.
func (g *guard) inheritBill(j *job) {
	jobs, holding := firstReleaseAgents(j.Folder)
	switch {
	case !j.Foreign || g.state.owner() != nil:
	case holding, holdJustEnded(j.Folder, g.Now()):
		j.Inherited = Hold
	case len(jobs) > 0:
		j.Inherited = keep
		g.announce(j, &event.Billing{Instance: j.Instance, Reason: msg.OlderJobDisplaced.With("instance", j.Instance, "run", jobs[0].What)})
	}
}
