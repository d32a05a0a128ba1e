package runner

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/metrics"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/model/metric"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// cardsEvery is how often the cards' load is sampled.
	cardsEvery = 30 * time.Second
	// A job has stopped making progress once it has reported nothing new for leastStall, and for stallFactor times its longest pause so far.
	leastStall, stallFactor = 30 * time.Minute, 4
)

// monitor reads a running job's metrics, keeps them in the attempt's folder, and warns of a job that has gone wrong.
type monitor struct {
	*worker
	reader metrics.Reader
	// advance is the last value of [metrics.Reader.Advance], seen at the monotonic time advancedAt. advances counts its changes.
	advance      float64
	advancedAt   time.Time
	advances     int
	longestPause time.Duration
	sampledAt    time.Time
}

// newMonitor goes on from what an earlier start in this folder has read. If there was none, it reads the log from that offset.
func newMonitor(w *worker, logFrom int64, resumed bool) *monitor {
	m := &monitor{worker: w}
	if protocol.ReadJSON(w.folder.Path(protocol.MetricsFile), &m.reader) != nil {
		m.reader = metrics.Reader{Since: time.Now(), LogRead: logFrom, Record: metric.Record{Resumed: resumed, Wanted: w.spec.Metric}}
	}
	return m
}

// watch reads often while the job is young, and returns when the context ends.
func (m *monitor) watch(ctx context.Context) {
	const firstSample = 5 * time.Second
	m.advancedAt, m.sampledAt = time.Now(), time.Now().Add(firstSample-cardsEvery)
	for began := time.Now(); clock.Sleep(ctx, min(max(time.Since(began)/20, time.Second), 10*time.Second)) == nil; {
		m.sampleCards(ctx)
		m.read(false)
		m.checkProgress()
	}
}

func (m *monitor) read(ended bool) {
	m.reader.ReadLog(m.folder.Log(), time.Now(), ended)
	m.reader.ReadFiles(m.folders(), ended)
	if !m.reader.Changed() || m.Life().Err() != nil {
		return
	}
	// In a sweep some trials are expected to diverge, and the table shows them.
	if loss := m.reader.Summary().Diverged(); loss != "" && m.spec.Trial == nil {
		m.warnOnce(msg.LossDiverged.With("metric", loss, "run", m.spec.Origin.RunID))
	}
	m.save()
}

// save writes the metrics to the attempt's folder. It ignores a failure, because on a full disk the job's own files matter more.
func (m *monitor) save() { _ = protocol.WriteJSON(m.folder.Path(protocol.MetricsFile), &m.reader) }

// folders are where the job may write its metrics, the likeliest first.
func (m *monitor) folders() (dirs []string) {
	for _, declared := range []string{m.spec.Output, m.spec.Checkpoint} {
		if declared != "" {
			dirs = append(dirs, m.sourceAt(declared).Dir)
		}
	}
	return slices.Compact(append(dirs, m.spec.Dir))
}

func (m *monitor) sampleCards(ctx context.Context) {
	if time.Since(m.sampledAt) < cardsEvery || len(m.cards.given) == 0 {
		return
	}
	m.sampledAt = time.Now()
	reading, _ := m.Lab.Read(ctx, false) // a failed read has no cards
	m.reader.AddCards(slices.DeleteFunc(reading.Cards, func(card gpu.Card) bool { return !m.cards.wasGiven(card) }), time.Now())
}

// checkProgress warns of a job on a rental that used to report, and no longer does.
func (m *monitor) checkProgress() {
	const regular = 3
	pause := time.Since(m.advancedAt)
	if advance := m.reader.Advance(); advance != m.advance {
		m.advance, m.advancedAt, m.advances, m.longestPause = advance, time.Now(), m.advances+1, max(m.longestPause, pause)
		return
	}
	if m.spec.Shared == nil && m.advances >= regular && pause >= max(leastStall, stallFactor*m.longestPause) {
		m.warnOnce(msg.JobStalled.With("duration", pause.Truncate(time.Minute), "instance", m.spec.Instance, "run", m.spec.Origin.RunID))
	}
}

func (m *monitor) warnOnce(warning *msg.Message) {
	if !slices.Contains(m.reader.Told, warning.Code) {
		m.reader.Told = append(m.reader.Told, warning.Code)
		m.alert(warning)
		m.save()
	}
}
