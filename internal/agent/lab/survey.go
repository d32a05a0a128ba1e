package lab

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Survey is who has what on a machine. Its JSON is that of `snipe gpus --json`.
type Survey struct {
	Cards       []CardView   `json:"cards"`
	Queue       []Waiter     `json:"queue"`
	IdleHolders []IdleHolder `json:"idle_holders"`
	// CardsPerUser is the policy's quota, if it has one.
	CardsPerUser int `json:"cards_per_user,omitempty"`
}

// CardView is a card with its users.
type CardView struct {
	gpu.Card
	// Idle cards are unused and unreserved.
	Idle bool `json:"idle"`
	// Users are all who have work on it, the one with the most memory first, and then whoever has reserved it.
	Users []User `json:"users"`
	// Owner and Command are those of the first user.
	Owner   string `json:"owner"`
	Command string `json:"command"`
	// Reservation is the label of the snipe that holds the card.
	Reservation string `json:"claim,omitempty"`
}

// Waiter is a request in the queue, first served first.
type Waiter struct {
	User     string    `json:"user"`
	Label    string    `json:"label"`
	GPUs     int       `json:"gpus"`
	Priority int       `json:"priority"`
	Since    time.Time `json:"since"`
}

// LookBack is how far back an idle holder's spell is followed. The Since of a longer one moves on day by day.
const LookBack = 7 * 24 * time.Hour

// IdleHolder has kept a card's memory at low load for long.
type IdleHolder struct {
	User      string    `json:"user"`
	Index     int       `json:"index"`
	MemoryMiB int       `json:"memory_mib"`
	Since     time.Time `json:"since"`
}

// Survey reads the cards and the queue, and records a sample if one is due.
func (m Machine) Survey(ctx context.Context, idleness gpu.Idleness) (Survey, error) {
	policy, err := loadPolicy(m.PolicyFile)
	if err != nil {
		return Survey{}, err
	}
	reading, err := m.readUse(ctx)
	if err != nil {
		return Survey{}, msg.CardsUnreadable.With("detail", err)
	}
	survey, now := Survey{Cards: []CardView{}, Queue: []Waiter{}, CardsPerUser: policy.CardsPerUser}, m.Now()
	err = m.locked(ctx, func() error {
		entries, err := m.entries()
		for _, card := range reading.Cards {
			survey.Cards = append(survey.Cards, viewOf(card, idleness, entries))
		}
		for _, e := range waiters(entries, policy) {
			survey.Queue = append(survey.Queue, Waiter{e.User, e.Label, e.Want.Min, e.Want.Priority, e.Since})
		}
		_ = m.sample(survey.Cards, now) // nothing depends on the record of use
		return err
	})
	if err != nil {
		return survey, msg.QueueUnusable.With("dir", m.Dir, "detail", err)
	}
	survey.IdleHolders = m.idleHolders(survey.Cards, policy, now)
	return survey, nil
}

func viewOf(card gpu.Card, idleness gpu.Idleness, entries []Entry) CardView {
	view, holder := CardView{Card: card, Idle: idleness.Holds(card, userName(os.Getuid()))}, ""
	if at := slices.IndexFunc(entries, func(e Entry) bool { return slices.Contains(e.Cards, card.Key()) }); at >= 0 {
		view.Idle, view.Reservation, holder = false, entries[at].Label, entries[at].User
	}
	view.Users = usersOf(card, holder)
	if len(view.Users) > 0 {
		view.Owner, view.Command = view.Users[0].Name, view.Users[0].Command
	}
	return view
}

func (m Machine) idleHolders(cards []CardView, policy Policy, now time.Time) []IdleHolder {
	holders := []IdleHolder{}
	var spans []span
	for _, card := range cards {
		if card.LoadPercent == nil || *card.LoadPercent >= lowLoad {
			continue
		}
		for _, user := range card.occupants() {
			if spans == nil {
				spans = m.recorded(now.Add(-LookBack))
			}
			name := cmp.Or(user.Name, "?")
			if since := lowSince(spans, name, card.Key(), now); now.Sub(since) >= policy.IdleAfter {
				holders = append(holders, IdleHolder{name, card.Index, user.MemoryMiB, since})
			}
		}
	}
	return holders
}

// Check refuses a request that the machine can never meet.
func (s Survey) Check(want gpu.Want) error {
	cards := make([]gpu.Card, len(s.Cards))
	for i, view := range s.Cards {
		cards[i] = view.Card
	}
	return check(want, cards, Policy{CardsPerUser: s.CardsPerUser})
}

// Idle returns the idle cards that suit a request.
func (s Survey) Idle(want gpu.Want) []gpu.Card {
	var idle []gpu.Card
	for _, view := range s.Cards {
		if view.Idle {
			idle = append(idle, view.Card)
		}
	}
	return want.Eligible(idle)
}
