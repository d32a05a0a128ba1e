package simulated

import (
	"errors"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent/activity"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// sensor shows what the test has set.
type sensor struct {
	machines *Machines
	boot     *boot
}

func (s sensor) Read() (signs []activity.Sign) {
	m := s.machines
	add := func(holds bool, kind protocol.UseKind, what string, source activity.Source) {
		if holds {
			signs = append(signs, activity.Sign{Use: protocol.Use{Kind: kind, What: what}, Source: source})
		}
	}
	add(m.Visited.Load(), protocol.UseInput, "", activity.Person)
	add(m.Visited.Load() || m.Silent.Load(), protocol.UseSession, "bash", activity.Person)
	add(m.Working.Load(), protocol.UseCPU, "python", activity.Person)
	add(m.hasRunningJob(s.boot) && !m.Stalled.Load(), protocol.UseCPU, "train", activity.Job)
	return signs
}

func (s sensor) Warn(text string) {
	s.machines.mu.Lock()
	defer s.machines.mu.Unlock()
	s.machines.warnings = append(s.machines.warnings, text)
}

// TerminalWarnings returns what has been shown on the machines' terminals.
func (m *Machines) TerminalWarnings() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.warnings)
}

func (m *Machines) readCards(spec sandbox.MachineSpec) (gpu.Reading, error) {
	if m.Unreadable.Load() {
		return gpu.Reading{}, errors.New("no answer")
	}
	reading, load := spec.Reading(), m.Load.Load()
	for i := range reading.Cards {
		reading.Cards[i].LoadPercent = load
		if load != nil && *load > 0 {
			reading.Cards[i].MemoryUsedMiB = new(300)
		}
	}
	return reading, nil
}
