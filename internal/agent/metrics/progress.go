package metrics

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/metric"
)

// bar is one drawing of a tqdm bar: "Training:  45%|████▌     | 450/1000 [00:12<00:15, 36.2it/s, loss=0.31]".
type bar struct {
	title       string
	done, total float64
	// left is tqdm's own estimate, in seconds, or 0.
	left    float64
	postfix string
}

// parseBar also returns what another print has put behind the bar, on the same line.
func parseBar(line string) (b bar, after string, ok bool) {
	head, rest, ok := strings.Cut(line, "%|")
	if !ok {
		return b, "", false
	}
	_, rest, _ = strings.Cut(rest, "|")
	counts, rest, opened := strings.Cut(rest, " [")
	inside, after, closed := strings.Cut(rest, "]")
	if !opened || !closed {
		return b, "", false
	}
	done, total, _ := strings.Cut(strings.TrimSpace(counts), "/")
	b.done, _ = strconv.ParseFloat(done, 64) // a download's bar has units, and so no total here
	b.total, _ = strconv.ParseFloat(total, 64)
	b.title = strings.TrimRight(head, "0123456789 ")
	times, postfix, _ := strings.Cut(inside, ",")
	_, left, _ := strings.Cut(times, "<")
	for part := range strings.SplitSeq(left, ":") {
		n, _ := strconv.Atoi(part) // it is ? at first
		b.left = 60*b.left + float64(n)
	}
	b.postfix = b.title + " " + postfix // many scripts put the loss in the title
	if !metric.Value(b.done + b.total).Finite() {
		b.done, b.total = 0, 0
	}
	return b, after, true
}

// bars tells the bar of the whole job from those of an epoch, an evaluation or a download.
type bars struct {
	// latest has the last drawing of each, the most recent last.
	latest []bar
	// repeating has the totals of those that have started over.
	repeating []float64
	// moves counts the drawings that showed something new.
	moves int
}

var epochInTitle = regexp.MustCompile(`(?i)epoch\W*\d`)

// follow notes a drawing, and reports whether its bar may be that of the whole job.
func (bs *bars) follow(b bar) (whole bool) {
	const maxBars = 8
	at := slices.IndexFunc(bs.latest, func(other bar) bool { return other.total == b.total })
	var before bar
	if at >= 0 {
		before = bs.latest[at]
		bs.latest = slices.Delete(bs.latest, at, at+1)
	}
	if b.done != before.done {
		bs.moves++
	}
	isNew := at < 0 || b.title != before.title
	if startsOver := b.done < before.done; !slices.Contains(bs.repeating, b.total) && (startsOver || isNew && epochInTitle.MatchString(b.title)) {
		bs.repeating = append(bs.repeating[max(len(bs.repeating)-maxBars, 0):], b.total)
	}
	bs.latest = append(bs.latest[max(len(bs.latest)-maxBars, 0):], b)
	return bs.mayBeWhole(b)
}

func (bs *bars) mayBeWhole(b bar) bool { return b.total > 0 && !slices.Contains(bs.repeating, b.total) }

// progress is that of the unfinished bar with the most time left.
func (bs *bars) progress() (p metric.Progress) {
	for _, b := range bs.latest {
		if bs.mayBeWhole(b) && b.done < b.total && metric.Value(b.left) >= p.SecondsLeft {
			p = metric.Progress{Done: metric.Value(b.done), Total: metric.Value(b.total), SecondsLeft: metric.Value(b.left)}
		}
	}
	return p
}

// counter estimates the time left from a count that the job gives with its total, as in "epoch 3/10".
type counter struct {
	first, last pair
	firstAt     time.Time
}

func (c *counter) known() bool { return c.last.total > 0 }

func (c *counter) follow(position pair, now time.Time) metric.Progress {
	if !metric.Value(position.value + position.total).Finite() {
		return metric.Progress{}
	}
	// Lines that were read together say nothing of the pace.
	if position.total != c.last.total || position.value < c.last.value-1 || now.Equal(c.firstAt) {
		c.first, c.firstAt = position, now
	}
	c.last = position
	p := metric.Progress{Done: metric.Value(math.Floor(position.value)), Total: metric.Value(position.total)}
	if done := position.value - c.first.value; done > 0 {
		p.SecondsLeft = metric.Value(math.Round(max(position.total-position.value, 0) / done * now.Sub(c.firstAt).Seconds()))
	}
	return p
}
