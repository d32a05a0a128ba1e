package lab

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

// Use is recorded in the queue's folder, in one file for each writer and day. Reservations are recorded exactly.
// Other people's use is sampled by whichever snipe happens to be there.

const (
	sampleEvery = time.Minute
	// longestGap is how far apart two samples may be for the time between them to count.
	longestGap = 10 * time.Minute
	keepUsage  = 92 * 24 * time.Hour
	// lowLoad is the load, in percent, under which a held card counts as unused.
	lowLoad = 10
)

// usageFiles begins their names, with the version. Files of another are passed over: they only add to a report.
const usageFiles = "usage1-"

// span is a stretch of one user's use of one card.
type span struct {
	User string    `json:"user"`
	Card string    `json:"card"`
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Sampled spans say whether the card's load was low at their end.
	Sampled bool `json:"sampled,omitempty"`
	Low     bool `json:"low,omitempty"`
}

func (e Entry) spans(end time.Time) (spans []span) {
	for _, card := range e.Cards {
		spans = append(spans, span{User: e.User, Card: card, From: e.Granted, To: end})
	}
	return spans
}

func usagePrefix(day time.Time) string { return usageFiles + day.UTC().Format(time.DateOnly) }

// openOwn opens one of this user's files in the shared folder, and refuses what another put in its place.
func (m Machine) openOwn(prefix string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(m.Dir, fmt.Sprintf("%s.%d", prefix, os.Getuid())), os.O_CREATE|os.O_WRONLY|os.O_APPEND|proc.NoFollow, 0o644)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || proc.Owner(info) != os.Getuid() {
		return nil, errors.Join(errors.New("another user owns "+file.Name()), file.Close())
	}
	return file, file.Chmod(0o644)
}

func (m Machine) record(spans []span) error {
	if len(spans) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, s := range spans {
		s.From, s.To = s.From.UTC().Truncate(time.Second), s.To.UTC().Truncate(time.Second)
		if err := json.NewEncoder(&lines).Encode(s); err != nil {
			return err
		}
	}
	file, err := m.openOwn(usagePrefix(m.Now()))
	if err != nil {
		return err
	}
	_, err = file.WriteString(lines.String())
	return errors.Join(err, file.Close())
}

// recorded returns the spans written since that day.
func (m Machine) recorded(since time.Time) (spans []span) {
	// A folder that cannot be read has no records.
	files, _ := os.ReadDir(m.Dir)
	for _, entry := range files {
		if !strings.HasPrefix(entry.Name(), usageFiles) || entry.Name() < usagePrefix(since) {
			continue
		}
		file, err := os.OpenFile(filepath.Join(m.Dir, entry.Name()), os.O_RDONLY|proc.NoFollow, 0)
		if err == nil {
			for lines := bufio.NewScanner(io.LimitReader(file, 64<<20)); lines.Scan(); {
				var s span
				if json.Unmarshal(lines.Bytes(), &s) == nil {
					spans = append(spans, s)
				}
			}
			_ = file.Close()
		}
	}
	return spans
}

const sampledPrefix = "sampled"

// lastSample returns when anyone last sampled, and deletes this user's old records on the way.
func (m Machine) lastSample(now time.Time) (last time.Time) {
	// A folder that cannot be read has no samples.
	files, _ := os.ReadDir(m.Dir)
	for _, entry := range files {
		if strings.HasPrefix(entry.Name(), usageFiles) && entry.Name() < usagePrefix(now.Add(-keepUsage)) {
			_ = os.Remove(filepath.Join(m.Dir, entry.Name())) // the sticky bit protects other people's
		} else if strings.HasPrefix(entry.Name(), sampledPrefix) {
			if info, err := entry.Info(); err == nil && info.ModTime().After(last) && !info.ModTime().After(now) {
				last = info.ModTime()
			}
		}
	}
	return last
}

// sampleIfDue records who uses which card, unless someone did within the last minute.
func (m Machine) sampleIfDue(ctx context.Context) {
	if now := m.Now(); now.Sub(m.lastSample(now)) >= sampleEvery {
		_, _ = m.Survey(ctx, gpu.Idleness{}) // nothing depends on the record of use
	}
}

func (m Machine) sample(cards []CardView, now time.Time) error {
	last := m.lastSample(now)
	if now.Sub(last) < sampleEvery {
		return nil
	} else if now.Sub(last) > longestGap {
		last = now
	}
	var spans []span
	for _, card := range cards {
		for _, user := range card.occupants() {
			low := card.LoadPercent != nil && *card.LoadPercent < lowLoad
			spans = append(spans, span{User: cmp.Or(user.Name, "?"), Card: card.Key(), From: last, To: now, Sampled: true, Low: low})
		}
	}
	marker, err := m.openOwn(sampledPrefix)
	if err != nil {
		return err
	}
	return errors.Join(marker.Close(), os.Chtimes(marker.Name(), now, now), m.record(spans))
}

// lowSince returns since when every sample has found the user holding the card at low load.
func lowSince(spans []span, user, card string, now time.Time) time.Time {
	spans = slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return !s.Sampled || s.Card != card || s.User != user })
	slices.SortFunc(spans, func(a, b span) int { return b.To.Compare(a.To) })
	since := now
	for _, s := range spans {
		if !s.Low || since.Sub(s.To) > longestGap {
			break
		}
		since = s.To
	}
	return since
}

// Use is one user's GPU-hours on one day.
type Use struct {
	Day      string  `json:"day"`
	User     string  `json:"user"`
	GPUHours float64 `json:"gpu_hours"`
}

// Usage adds up the last days' use, today included, by this machine's calendar.
func (m Machine) Usage(days int) []Use {
	now := m.Now()
	start := time.Date(now.Year(), now.Month(), now.Day()-days+1, 0, 0, 0, 0, now.Location())
	spans := m.recorded(start)
	// A queue that cannot be read has no tickets.
	tickets, _ := m.tickets()
	for _, ticket := range tickets {
		if ticket.alive {
			ticket.touched = now
		}
		spans = append(spans, ticket.spans(ticket.touched)...)
	}

	// A reservation and the samples taken during it overlap, and count once.
	slices.SortFunc(spans, func(a, b span) int { return a.From.Compare(b.From) })
	counted, total := map[[2]string]time.Time{}, map[[2]string]time.Duration{}
	for _, s := range spans {
		who := [2]string{s.User, s.Card}
		from := clock.Later(clock.Later(s.From, start), counted[who]).In(now.Location())
		for end := clock.Earlier(s.To, now); from.Before(end); from = counted[who] {
			midnight := time.Date(from.Year(), from.Month(), from.Day()+1, 0, 0, 0, 0, now.Location())
			counted[who] = clock.Earlier(midnight, end).In(now.Location())
			total[[2]string{from.Format(time.DateOnly), s.User}] += counted[who].Sub(from)
		}
	}
	uses := []Use{}
	for key, d := range total {
		uses = append(uses, Use{key[0], key[1], d.Hours()})
	}
	slices.SortFunc(uses, func(a, b Use) int { return cmp.Or(strings.Compare(a.Day, b.Day), strings.Compare(a.User, b.User)) })
	return uses
}
