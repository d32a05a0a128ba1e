package agent

import (
	"encoding/json"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
)

// meter counts the limits down. It is safe for concurrent use.
type meter struct {
	mu     sync.Mutex
	limits Limits
	since  time.Time
}

func (m *meter) set(limits Limits, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.limits, m.since = limits, now
}

func (m *meter) read(now time.Time) Limits {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.limits.after(now.Sub(m.since))
}

// startMeter goes on from where an earlier boot left off.
func (a *agent) startMeter(before sleep) {
	limits := a.spec.Limits
	if !before.since.IsZero() {
		if saved, ok := readLimits(a.folder.limits()); ok {
			limits = saved.after(beat) // it was up to that old
		}
		if newer, ok := a.takeNewLimits(); ok {
			newer.Until = limits.Until // it is not known how old the newer word is
			limits = newer
		}
		limits.Until.Left -= max(a.Now().Sub(before.since), 0)
		// Until the controller says what it has bid, the most that it may have counts.
		if before.attended && limits.Rise > 1 {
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
		_ = atomicfile.Write(a.folder.limits(), data) // on a full disk the count so far stands
	}
}

func (a *agent) takeNewLimits() (Limits, bool) {
	taken := a.folder.newLimits() + ".taken"
	if os.Rename(a.folder.newLimits(), taken) != nil {
		return Limits{}, false
	}
	return readLimits(taken)
}

func readLimits(path string) (limits Limits, ok bool) {
	data, err := os.ReadFile(path)
	ok = err == nil && json.Unmarshal(data, &limits) == nil
	return limits, ok
}

func (h helper) setLimits() error {
	data, err := io.ReadAll(h.stdin)
	if err != nil {
		return err
	}
	return atomicfile.Write(h.folder.newLimits(), data)
}
