package demo

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/app/monitor"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
)

// use is what a card is doing. The zero value is nothing.
type use struct {
	owner, command string
	gib, load      int
}

// Labs returns two servers as of now: one with a card that is held and unused, and one with a queue.
func Labs(now time.Time) []monitor.Lab {
	detect, tune := use{"vision", "python tools/train.py", 21, 97}, use{"speech", "torchrun finetune.py", 36, 88}
	notebook, walk := use{"guest", "python -m ipykernel", 9, 0}, use{"robots", "python rollout.py", 14, 62}

	first := server("gpu01", "RTX 3090", 24, detect, detect, detect, detect, notebook, walk, use{}, use{})
	first.IdleHolders = []lab.IdleHolder{{User: notebook.owner, Index: 4, MemoryMiB: notebook.gib << 10, Since: now.Truncate(time.Hour).Add(-7 * time.Hour)}}
	second := server("gpu02", "A100-PCIE-40GB", 40, tune, tune, walk, detect)
	second.Queue = []lab.Waiter{{User: "speech", Label: "ablation", GPUs: 2, Since: now.Truncate(time.Hour)}}
	first.At, second.At = now, now
	return []monitor.Lab{first, second}
}

func server(host, model string, gib int, uses ...use) monitor.Lab {
	server := monitor.Lab{Account: "lab", Host: host}
	for i, u := range uses {
		card := gpu.Card{Index: i, Name: model, MemoryTotalMiB: new(gib << 10), MemoryUsedMiB: new(u.gib << 10), LoadPercent: &u.load}
		server.Cards = append(server.Cards, lab.CardView{Card: card, Idle: u == use{}, Owner: u.owner, Command: u.command})
	}
	return server
}
