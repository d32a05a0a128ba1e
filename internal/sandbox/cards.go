package sandbox

import (
	"fmt"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// Reading returns the cards that the machine has.
func (spec MachineSpec) Reading() gpu.Reading {
	reading := gpu.Reading{Source: "nvidia-smi"}
	for i := range spec.GPUs {
		total := spec.MemoryMiB - 12
		if spec.Cards == HalfMemory {
			total /= 2
		}
		card := gpu.Card{Index: i, Name: "Simulated " + spec.Model, MemoryTotalMiB: &total, MemoryUsedMiB: new(1)}
		if spec.Cards == CardLost {
			card.Fault = "GPU is lost"
		}
		reading.Cards = append(reading.Cards, card)
	}
	return reading
}

// nvidiaSMI returns a script that answers --query-gpu for the machine's cards.
func nvidiaSMI(spec MachineSpec) string {
	if spec.GPUs == 0 {
		return "#!/bin/sh\necho 'nvidia-smi: Permission denied'; exit 126\n"
	}
	script := `#!/bin/sh
fields=index,name,memory.used,memory.total
for arg; do case $arg in --query-gpu=*) fields=${arg#*=};; esac; done
card() {
	row=; IFS=,
	for field in $fields; do
		case $field in
		index) cell=$1;; uuid) cell=GPU-simulated-$1;; name) cell=$2;;
		memory.total) cell=$3;; memory.used) cell=1;; memory.free) cell=$(($3 - 400));;
		utilization.gpu) cell=${4:-0};; temperature.gpu) cell=31;; power.draw) cell=18.52;;
		*) cell='[N/A]';;
		esac
		row="$row${row:+, }$cell"
	done
	echo "$row"
}
`
	var calls strings.Builder
	for _, card := range spec.Reading().Cards {
		fault := ""
		if card.Fault != "" {
			fault = "[" + card.Fault + "]"
		}
		fmt.Fprintln(&calls, shell.Quote("card", fmt.Sprint(card.Index), card.Name, fmt.Sprint(*card.MemoryTotalMiB), fault))
	}
	return script + calls.String()
}

// CardFault is what is wrong with a machine's cards. The zero value is nothing.
type CardFault int

// The card faults.
const (
	HalfMemory CardFault = iota + 1
	CardLost
)
