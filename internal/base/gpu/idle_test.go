package gpu

import "testing"

func TestIdlenessFollowsTheProcesses(t *testing.T) {
	compute := func(name, user string, mib int) Process { return Process{Name: name, User: user, MemoryMiB: &mib} }
	draws := func(name string, mib int) Process {
		return Process{Name: name, User: "ann", MemoryMiB: &mib, Graphics: true}
	}
	with := func(hiddenMiB int, processes ...Process) Card {
		used := hiddenMiB + memoryOf(processes)
		return Card{MemoryTotalMiB: new(24564), MemoryUsedMiB: &used, MemoryFreeMiB: new(24100 - used), Processes: processes}
	}
	exclusive := func(card Card) Card { card.Exclusive = true; return card }
	desktop, sharing := draws("/usr/lib/xorg/Xorg", 1800), Idleness{MinFreeMiB: new(10_000)}
	for name, c := range map[string]struct {
		idleness Idleness
		card     Card
		want     bool
	}{
		"a colleague's small job":       {Idleness{}, with(0, compute("./sim", "ann", 90)), false},
		"a job in another container":    {Idleness{}, with(0, compute("", "", 90)), false},
		"my own notebook":               {Idleness{}, with(0, compute("python", "me", 400)), true},
		"my own training":               {Idleness{}, with(0, compute("python", "me", 4000)), false},
		"a desktop":                     {Idleness{}, with(0, desktop, draws("/opt/slack", 300)), true},
		"a compositor that can compute": {Idleness{}, with(571, compute("/usr/bin/kwin_wayland", "ann", 25)), true},
		"a hidden job beside a desktop": {Idleness{}, with(3000, desktop), false},
		"a simulator that only draws":   {Idleness{}, with(0, draws("CarlaUE4-Linux-Shipping", 5000)), false},
		"a script that only draws":      {Idleness{}, with(0, draws("/opt/conda/bin/python3.11", 200)), false},
		"an MPS server with no clients": {Idleness{}, exclusive(with(0, compute("nvidia-cuda-mps-server", "root", 30))), true},
		"sharing was asked for":         {sharing, with(0, compute("python", "ann", 9000)), true},
		"a stricter bound is no share":  {Idleness{MaxUsedMiB: new(500)}, with(0, compute("python", "ann", 90)), false},
		"an exclusive card is not":      {sharing, exclusive(with(0, compute("python", "me", 400))), false},
		"an exclusive desktop":          {Idleness{}, exclusive(with(0, desktop)), true},
	} {
		if got := c.idleness.Holds(c.card, "me"); got != c.want {
			t.Errorf("%s: idle = %v", name, got)
		}
	}
}
