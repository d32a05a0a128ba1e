package guard

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// Jobs on a named machine take turns with its cards. The first to have arrived is served first, and no later one passes it.

// Claim is a job's request for cards.
type Claim struct {
	protocol.Turn
	// Among are the keys of the cards that are fit for it.
	Among []string `json:"among"`
}

// Standing is where a job stands in the queue.
type Standing struct {
	// Cards are the keys of those that it has been given, if it has.
	Cards []string `json:"cards,omitempty"`
	Free  int      `json:"free,omitempty"`
	Ahead int      `json:"ahead,omitempty"`
}

// Enqueue asks for cards. It may be repeated. From its return on, [Client.Standing] has the answer.
func (c Client) Enqueue(ctx context.Context, claim Claim) error {
	_, err := c.send(ctx, request{Claim: &claim})
	return err
}

// Standing returns where the job stands in the queue.
func (c Client) Standing() (standing Standing, err error) {
	err = protocol.ReadJSON(c.Folder.Path(protocol.CardsFile), &standing)
	return standing, err
}

// Dequeue has the cards of a job that has ended passed on at once. Without it the guard notices within a few seconds.
func (c Client) Dequeue() { c.System.Nudge(guardPost(c.folder()).holder(c.System)) }

// holdsCards reports whether the cards that a job has been given, if any, are still its own.
func (j *job) holdsCards() bool { return j.live() && !j.Folder.HasEnded() }

// serveQueue gives free cards to the jobs that wait, and tells each where it stands.
func (g *guard) serveQueue() {
	var taken []string
	allTaken, ahead := false, 0
	for _, j := range g.state.Jobs {
		if j.holdsCards() {
			taken, allTaken = append(taken, j.Cards...), allTaken || j.AllCards
		}
	}
	for _, j := range g.state.Jobs {
		if j.Claim == nil || !j.holdsCards() {
			continue
		}
		if j.Cards != nil {
			g.publish(j, Standing{Cards: j.Cards})
			continue
		}
		free := slices.DeleteFunc(slices.Clone(j.Claim.Among), func(card string) bool { return allTaken || slices.Contains(taken, card) })
		if len(free) < j.Claim.Min {
			g.publish(j, Standing{Free: len(free), Ahead: ahead})
			ahead, allTaken = ahead+1, true
			continue
		}
		g.grant(j, free[:min(len(free), j.Claim.Max)])
		taken = append(taken, j.Cards...)
	}
}

// grant gives a job its cards. Its wait does not count against its --max-time and --budget.
func (g *guard) grant(j *job, cards []string) {
	now := g.Now()
	j.Limits.Until.Left -= now.Sub(j.Since)
	j.Cards, j.Since = cards, now
	g.senses.jobWorkedAt = now
	g.save()
	g.publishDeadlines()
	g.publish(j, Standing{Cards: cards})
}

// publish writes a job's standing if that has changed. If it fails, it is tried again at the next tick.
func (g *guard) publish(j *job, standing Standing) {
	watch := g.watchOf(j)
	same := watch.standing != nil && watch.standing.Free == standing.Free && watch.standing.Ahead == standing.Ahead && slices.Equal(watch.standing.Cards, standing.Cards)
	if !same && protocol.WriteJSON(j.Folder.Path(protocol.CardsFile), standing) == nil {
		watch.standing = &standing
	}
}
