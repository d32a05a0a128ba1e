package guard

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/activity"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// maxSenseEvery is how often the machine is read, unless its hold is short.
	maxSenseEvery = 15 * time.Second
	// cardsTimeout is well below frozenAfter, so that a card that hangs does not make the guard look frozen.
	cardsTimeout = 10 * time.Second
	// jobIdleAfter is how long a job may do nothing before the chat is told.
	jobIdleAfter = time.Hour
)

// senses is the guard's reading of the machine.
type senses struct {
	sensor activity.Sensor
	readAt time.Time
	// personal are the uses in the last reading that snipe's own transfers cannot have caused.
	personal []protocol.Use
	// jobWorkedAt is when a job was last seen to work, and jobIdleTold is set if the chat has heard since.
	jobWorkedAt time.Time
	jobIdleTold bool
}

func (s *state) senseEvery() time.Duration {
	decider := s.decider()
	if decider == nil || s.hasLiveJob() {
		return maxSenseEvery
	}
	return min(max(decider.hold()/6, 100*time.Millisecond), maxSenseEvery)
}

// sense reads the machine, and starts the idle timer again if it is in use.
func (g *guard) sense(ctx context.Context) {
	s := g.state
	signs := append(g.senses.sensor.Read(), g.readCards(ctx)...)
	now, hasJob := g.Now(), s.hasLiveJob()
	hadJob := hasJob || !s.Idle.JoblessSince.Before(g.senses.readAt)
	g.senses.readAt, g.senses.personal, s.Idle.Uses = now, nil, nil
	for _, sign := range signs {
		if sign.Source != activity.Ambient {
			g.senses.personal = append(g.senses.personal, sign.Use)
		}
		mayBeJobs := hasJob && sign.Source != activity.Person
		mayBeItsTransfers := hadJob && sign.Source == activity.Ambient
		if !mayBeJobs && !mayBeItsTransfers {
			s.Idle.Uses = append(s.Idle.Uses, sign.Use)
		}
		if showsJobAtWork(sign) {
			g.senses.jobWorkedAt, g.senses.jobIdleTold = now, false
		}
		if sign.Kind == protocol.UseInput || sign.Kind == protocol.UseSession {
			s.Visited = true
			s.yield()
		}
	}
	if !hasJob && len(s.Jobs) > 0 {
		s.Idle.Uses = append(s.Idle.Uses, firstReleaseJobs(s.Jobs[0].Folder)...)
	}
	if slices.ContainsFunc(s.Idle.Uses, protocol.Use.Active) {
		s.Idle.restart(now)
	}
}

func showsJobAtWork(sign activity.Sign) bool {
	return sign.Source == activity.Job || sign.Source == activity.Cards || sign.Kind == protocol.UseNetwork || sign.Kind == protocol.UseUnknown
}

func (g *guard) readCards(ctx context.Context) []activity.Sign {
	if g.state.last(func(j *job) bool { return !j.NoCards }) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, cardsTimeout)
	defer cancel()
	reading, err := g.Lab.Read(ctx, false)
	return activity.OfCards(reading, err, g.state.emptyMiB())
}

// emptyMiB returns the memory that each card had in use when the machine was verified. A driver takes some for itself.
func (s *state) emptyMiB() map[int]int {
	if s.EmptyMiB != nil || s.owner() == nil {
		return s.EmptyMiB
	}
	for _, r := range s.owner().Folder.Records() {
		verified, ok := r.Event.Body.(*event.Verified)
		if !ok {
			continue
		}
		s.EmptyMiB = map[int]int{}
		for _, card := range verified.Cards {
			s.EmptyMiB[card.Index] = *card.MemoryUsedMiB
		}
	}
	return s.EmptyMiB
}

// watchJobs tells the chat once of jobs that have done nothing at all for a long time.
func (g *guard) watchJobs() {
	idle := g.Now().Sub(g.senses.jobWorkedAt)
	if idle < jobIdleAfter || g.senses.jobIdleTold {
		return
	}
	for _, j := range g.state.Jobs {
		waits := j.Claim != nil && j.Cards == nil
		if j.live() && j.Folder.Asked(protocol.Go) && !j.Folder.HasEnded() && !waits {
			g.warn(j, msg.JobIdle.With("instance", j.Instance, "duration", idle.Truncate(time.Minute), "run", j.Origin.RunID))
		}
	}
	g.senses.jobIdleTold = true
}
