package metrics

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/joblog"
	"github.com/gpu-snipe/snipe/internal/model/metric"
)

// longestLine is how much of a line is read.
const longestLine = 16 << 10

// lines is the state of reading a log.
type lines struct {
	bars  bars
	count counter
	// pairs is reused from line to line.
	pairs []pair
}

var (
	escapeSequence = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)
	// otherBar is a progress bar as Ultralytics draws it, whose title and percentage look like a metric.
	otherBar = regexp.MustCompile(`: +\d+% [━─╸]`)
)

// ReadLog reads what the log has gained. Until the job has ended, a last line without its end is left for later.
func (r *Reader) ReadLog(log joblog.Log, now time.Time, ended bool) {
	var rest []byte
	next := r.LogRead
	// If the log cannot be read, the next call tries again.
	_ = log.Read(r.LogRead, math.MaxInt64, func(offset int64, data []byte) error {
		if offset != next { // the log was cut
			rest = nil
		}
		next = offset + int64(len(data))
		for end := lineEnd(data); end >= 0; end = lineEnd(data) {
			r.readLine(string(append(rest, data[:min(end, longestLine)]...)), now)
			rest, data = rest[:0], data[end+1:]
			r.LogRead = next - int64(len(data))
		}
		if rest = append(rest, data...); len(rest) > longestLine {
			rest, r.LogRead = nil, next
		}
		return nil
	})
	// A progress bar ends its line only when it is drawn again.
	if last := string(rest); ended || strings.HasSuffix(strings.TrimSpace(last), "]") && strings.Contains(last, "%|") {
		r.readLine(last, now)
		r.LogRead = next
	}
}

func lineEnd(data []byte) int {
	for i, c := range data {
		if c == '\n' || c == '\r' {
			return i
		}
	}
	return -1
}

func (r *Reader) readLine(line string, now time.Time) {
	if strings.IndexByte(line, 0x1b) >= 0 {
		line = escapeSequence.ReplaceAllString(line, "")
	}
	drawn, after, isBar := parseBar(line)
	if isBar {
		r.readBar(drawn)
		line = after
	}
	if !isBar && strings.Contains(line, "% ") && otherBar.MatchString(line) {
		r.lines.bars.moves++
		return
	}
	r.lines.pairs = appendPairs(r.lines.pairs[:0], line)
	if areSettings(r.lines.pairs) {
		return
	}
	position := positionIn(r.lines.pairs)
	if position.total > 0 {
		r.setProgress(r.lines.count.follow(position, now))
	}
	for _, p := range r.lines.pairs {
		if counterRank(p.name) == 0 && p.total == 0 {
			r.addPrinted(p, position)
		}
	}
}

// areSettings reports whether a line lists a job's configuration, in which a threshold such as iou=0.7 would pass for a score.
func areSettings(pairs []pair) bool {
	const mostMetrics = 30
	return len(pairs) > mostMetrics && !slices.ContainsFunc(pairs, func(p pair) bool { return strings.HasSuffix(p.name, "loss") })
}

func (r *Reader) readBar(drawn bar) {
	whole := r.lines.bars.follow(drawn)
	if !r.lines.count.known() {
		r.setProgress(r.lines.bars.progress())
	}
	for _, p := range appendPairs(nil, drawn.postfix) {
		if counterRank(p.name) > 0 {
			continue
		}
		s := r.series(p.name, metric.FromBar)
		switch value := metric.Value(p.value); {
		case s == nil, s.Reports > 0 && s.Last.Value.Exact() == value.Exact(): // a bar shows a value again and again
		case whole && !s.Counted:
			s.Add(metric.Point{Step: metric.Value(drawn.done), Value: value})
		default:
			s.Count(value)
		}
	}
}

// addPrinted adds a number from a line of text.
// Printed steps may restart with each epoch, so once a step does not rise, the reports are counted instead.
func (r *Reader) addPrinted(p pair, position pair) {
	s := r.series(p.name, metric.FromLog)
	switch step := metric.Value(position.value); {
	case s == nil:
	case position.name != "" && !s.Counted && (s.Reports == 0 || step > s.Last.Step):
		s.Add(metric.Point{Step: step, Value: metric.Value(p.value)})
	default:
		s.Count(metric.Value(p.value))
	}
}

func (r *Reader) setProgress(progress metric.Progress) {
	r.Progress, r.changed = progress, r.changed || progress != r.Progress
}

// counterRank is 0 for a name that does not say how far a job has come. The finer the count, the higher it is.
func counterRank(name string) int {
	switch name {
	case "epoch", "round":
		return 1
	case "batch":
		return 2
	case "step", "iter", "iteration", "it", "update":
		return 3
	case "global_step":
		return 4
	}
	return 0
}

// positionIn returns the count that a line's values belong to, or the zero pair.
// Its total is set only if that may be the whole job's: steps that are counted beside an epoch are the epoch's.
func positionIn(pairs []pair) (position pair) {
	var epoch pair
	for _, p := range pairs {
		if counterRank(p.name) == 1 {
			epoch = p
		}
		if counterRank(p.name) > counterRank(position.name) && metric.Value(p.value).Finite() {
			position = p
		}
	}
	if epoch.name == "" || position.name == "global_step" || position.total == 0 && epoch.total == 0 || position == epoch {
		return position
	}
	if position.total > 0 && metric.Value(epoch.value).Finite() {
		epoch.value += position.value/position.total - 1
		epoch.value = max(epoch.value, 0)
	}
	return epoch
}
