package lab

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// Between two runs of one person, their cards may be held for a short while. A hold is a file in the queue's folder that lapses by its age,
// so no process has to stay for it. None is made while a colleague waits, so a row of reruns keeps nobody out for more than one turn.

const holdSuffix = ".hold"

// holds maps the keys of held cards to their users.
type holds map[string]string

// bars reports whether a card is held for someone else.
func (h holds) bars(card, user string) bool { return h[card] != "" && h[card] != user }

// OthersWait reports whether a colleague is queueing for cards.
func (c *Reservation) OthersWait(ctx context.Context) (wait bool) {
	if c.ticket == nil {
		return false
	}
	// A queue that cannot be read has nobody who could be served.
	_ = c.machine.locked(ctx, func() error {
		entries, err := c.machine.entries()
		wait = othersWait(entries, c.ticket.User)
		return err
	})
	return wait
}

// ReleaseAndHold is [Reservation.Release], and holds the cards for this user's next run if the policy and the queue allow.
func (c *Reservation) ReleaseAndHold(ctx context.Context) {
	defer c.Release()
	if c.ticket == nil || c.Policy.BetweenRuns == 0 {
		return
	}
	// Best effort: without the hold, the next run waits as any other does.
	_ = c.machine.locked(ctx, func() error {
		entries, err := c.machine.entries()
		if err != nil || othersWait(entries, c.ticket.User) {
			return err
		}
		cards, err := json.Marshal(c.ticket.Cards)
		if err != nil {
			return err
		}
		path, now := filepath.Join(c.machine.Dir, rand.Text()+holdSuffix), c.machine.Now()
		if err := os.WriteFile(path, cards, 0o600); err != nil {
			return err
		}
		return errors.Join(os.Chmod(path, 0o644), os.Chtimes(path, now, now)) //nolint:gosec // colleagues have to read it
	})
}

func othersWait(entries []Entry, user string) bool {
	return slices.ContainsFunc(entries, func(e Entry) bool { return len(e.Cards) == 0 && e.User != user })
}

// holds reads those in force, and clears this user's lapsed ones away. The queue must be locked.
func (m Machine) holds(policy Policy) holds {
	held := holds{}
	m.eachHold(func(path, user string, cards []string, age time.Duration) {
		if age >= policy.BetweenRuns {
			_ = os.Remove(path) // only its owner may
			return
		}
		for _, card := range cards {
			held[card] = user
		}
	})
	return held
}

// useUp ends the holds on cards that have just been reserved. The queue must be locked.
func (m Machine) useUp(reserved []string) {
	m.eachHold(func(path, _ string, cards []string, _ time.Duration) {
		if slices.ContainsFunc(cards, func(card string) bool { return slices.Contains(reserved, card) }) {
			_ = os.Remove(path) // it lapses soon in any case
		}
	})
}

func (m Machine) eachHold(visit func(path, user string, cards []string, age time.Duration)) {
	files, _ := os.ReadDir(m.Dir) // the reading of the tickets reports that
	for _, entry := range files {
		if !strings.HasSuffix(entry.Name(), holdSuffix) || !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(m.Dir, entry.Name())
		file, err := os.OpenFile(path, os.O_RDONLY|proc.NoFollow, 0)
		if err != nil {
			continue
		}
		var cards []string
		info, err := file.Stat()
		err = errors.Join(err, json.NewDecoder(io.LimitReader(file, 64<<10)).Decode(&cards), file.Close())
		if err == nil {
			visit(path, userName(proc.Owner(info)), cards, m.Now().Sub(info.ModTime()).Abs())
		}
	}
}
