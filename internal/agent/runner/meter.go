package runner

import (
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
)

// meter counts the limits down. It is safe for concurrent use.
type meter struct {
	mu     sync.Mutex
	limits protocol.Limits
	since  time.Time
}

func (m *meter) set(limits protocol.Limits, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.limits, m.since = limits, now
}

func (m *meter) read(now time.Time) protocol.Limits {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.limits.After(now.Sub(m.since))
}

// startMeter goes on from where an earlier boot left off.
func (a *agent) startMeter(before protocol.Sleep) {
	limits := a.spec.Limits
	if !before.Since.IsZero() {
		if saved, ok := readLimits(a.folder.Path(protocol.LimitsFile)); ok {
			limits = saved.After(protocol.Beat) // it was up to that old
		}
		if newer, ok := a.takeNewLimits(); ok {
			newer.Until = limits.Until // it is not known how old the newer word is
			limits = newer
		}
		limits.Until.Left -= max(a.Now().Sub(before.Since), 0)
		// Until the controller says what it has bid, the most that it may have counts.
		if before.Attended && limits.Rise > 1 {
			limits.Budget.Left, limits.Rise = time.Duration(float64(limits.Budget.Left)/limits.Rise), 1
		}
	}
	a.meter.set(limits, a.Now())
}

// tendMeter takes in the controller's word, and keeps the count on the disk for the next boot.
func (a *agent) tendMeter(save bool) {
	limits, changed := a.takeNewLimits()
	if changed {
		a.meter.set(limits, a.Now())
	}
	if data, err := json.Marshal(a.meter.read(a.Now())); err == nil && (save || changed) {
		_ = atomicfile.Write(a.folder.Path(protocol.LimitsFile), data) // on a full disk the count so far stands
	}
}

func (a *agent) takeNewLimits() (protocol.Limits, bool) {
	taken := a.folder.Path(protocol.NewLimitsFile) + ".taken"
	if os.Rename(a.folder.Path(protocol.NewLimitsFile), taken) != nil {
		return protocol.Limits{}, false
	}
	return readLimits(taken)
}

func readLimits(path string) (limits protocol.Limits, ok bool) {
	data, err := os.ReadFile(path)
	ok = err == nil && json.Unmarshal(data, &limits) == nil
	return limits, ok
}
