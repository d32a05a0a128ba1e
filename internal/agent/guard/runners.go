package guard

import (
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// maxCrashes in a row make the guard give a job's runner up. One that has lived for steadyAfter breaks the row.
	maxCrashes  = 4
	steadyAfter = 10 * time.Minute
	// HandoverGrace is the controller's time to stop the machine through the market, before the guard does.
	HandoverGrace = 2 * time.Minute
)

// runnerWatch is what this process knows of a job's runners.
type runnerWatch struct {
	pulse   pulse
	started time.Time
	crashes int
	// standing is what they were last told of the queue for cards.
	standing *Standing
}

// admit takes a job on and starts its runner. The request may be a repeated one.
func (g *guard) admit(f protocol.Folder, key []byte, submitted submission) error {
	if g.state.job(f) != nil && f.Started() {
		return nil
	}
	spec, err := f.ReadSpec()
	if err != nil {
		return err
	}
	now := g.Now()
	if now.Before(g.state.ClosedUntil) || g.stopping.underWay() {
		return msg.MachineClosing.With("instance", spec.Instance)
	}
	err = errors.Join(g.keepSecrets(f, key), g.writeBootScript(submitted.Power.BootScript))
	if err != nil {
		return err
	}
	j := &job{
		Folder: f, Origin: spec.Origin, Instance: spec.Instance, Lang: spec.Lang, Program: submitted.Program, Power: submitted.Power,
		Hold: spec.Hold, Keep: spec.Keep, Foreign: spec.Foreign, Spot: spec.Spot, NoCards: spec.Need.Count == 0 || spec.Maintenance || spec.Rehearsal,
		// A run that keeps or holds the machine, or has no command, means its limits for the machine. They outlast its job.
		Limits: spec.Limits, Since: now, Lasting: spec.Keep || spec.Holds || !spec.HasJob() && !spec.Maintenance,
		Prepares: spec.Prepares,
	}
	j.AllCards = spec.HasJob() && spec.Queue == nil && !spec.Prepares && !j.NoCards
	if spec.ReplacesLimits {
		g.state.liftLimits()
	}
	g.inheritBill(j)
	g.state.add(j)
	g.callOffShutdown()
	g.senses.jobWorkedAt = now
	// Warn if an earlier job's limit comes before this job's own.
	// A controller that knew of that limit has warned already, and has included it.
	deadline, own := g.state.deadlineOf(j), j.deadline()
	if deadline.Reason != nil && (own.Reason == nil || own.At.Sub(deadline.At) > time.Minute) {
		g.eventsOf(j).Warn(msg.EarlierLimit.With("instance", j.Instance, "left", deadline.At.Sub(now), "reason", deadline.Reason))
	}
	g.save()
	return g.startRunner(j)
}

// resume puts the limits of an earlier boot back in force.
func (g *guard) resume() {
	for _, j := range g.state.Jobs {
		j.Dormant = false
	}
	g.publishDeadlines()
}

func (g *guard) endJob(j *job, end End) {
	g.state.end(j, end, g.Now())
	delete(g.runners, j.Folder)
	j.Folder.DropSpec()
}

// publishDeadlines tells each runner when its job has to have ended. One that finds none counts the limits in its spec.
func (g *guard) publishDeadlines() {
	for _, j := range g.state.Jobs {
		if deadline := g.state.deadlineOf(j); j.live() && deadline.Reason != nil {
			_ = protocol.WriteJSON(j.Folder.Path(protocol.DeadlineFile), deadline)
		}
	}
}

func (g *guard) watchOf(j *job) *runnerWatch {
	if g.runners[j.Folder] == nil {
		g.runners[j.Folder] = &runnerWatch{}
	}
	return g.runners[j.Folder]
}

func (g *guard) startRunner(j *job) error {
	g.publishDeadlines()
	watch := g.watchOf(j)
	watch.pulse, watch.started = pulse{}, time.Now()
	log, err := j.Folder.OpenAgentLog()
	if err != nil {
		return err
	}
	defer log.Close()
	j.Runner, err = g.Detach(host.Launch{Program: j.Program, Call: j.Folder.Call(protocol.VerbRun), Key: g.secrets[j.Folder].Key, Log: log})
	return err
}

// tendRunners replaces each runner that has died or frozen.
func (g *guard) tendRunners(mayJudge bool) {
	for _, j := range slices.Clone(g.state.Jobs) {
		if !j.live() {
			continue
		}
		moved, frozen := g.watchOf(j).pulse.check(modified(j.Folder.Path(protocol.HeartbeatFile)))
		switch {
		case moved:
		case frozen && mayJudge:
			g.Kill(j.Runner)
			g.replaceRunner(j)
		case !g.Alive(j.Runner) && !j.Folder.Alive():
			g.replaceRunner(j)
		}
	}
}

func (g *guard) replaceRunner(j *job) {
	defer g.save()
	watch := g.watchOf(j)
	if time.Since(watch.started) >= steadyAfter {
		watch.crashes = 0
	}
	watch.crashes++
	switch {
	case !j.Folder.HasSpec(): // the runner had finished, but could not tell the guard
		g.endJob(j, End{Fate: Stop, At: g.Now().Add(HandoverGrace)})
	case watch.crashes >= maxCrashes: // the job itself may be healthy, so hold the machine for as long as it is in use
		g.warn(j, msg.RunnerGivenUp.With("instance", j.Instance, "detail", j.Folder.CrashOutput()))
		g.endJob(j, End{Fate: Hold})
	default:
		if err := g.startRunner(j); err != nil {
			g.log.Error("cannot start a runner", "error", err)
		}
	}
}

// jobUses lists the jobs that have not ended, except one.
func (s *state) jobUses(except protocol.Folder) (uses []protocol.Use) {
	for _, j := range s.Jobs {
		if j.live() && j.Folder != except {
			uses = append(uses, protocol.Use{Kind: protocol.UseJob, What: j.Origin.Name})
		}
	}
	return uses
}
