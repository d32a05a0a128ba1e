package gpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

var basicFields = []string{"index", "uuid", "memory.total", "memory.used", "memory.free", "utilization.gpu", "temperature.gpu", "power.draw"}

// healthFields are tried in turn, newest driver first: one unknown field fails a whole query.
var healthFields = [][]string{
	{"ecc.errors.uncorrected.volatile.total", "clocks_event_reasons.active", "remapped_rows.failure", "gpu_recovery_action"},
	{"ecc.errors.uncorrected.volatile.total", "clocks_throttle_reasons.active"},
	{},
}

const exitUnknownField = 2

func readSMI(ctx context.Context) ([]Card, error) {
	var err error
	for _, health := range healthFields {
		// The name goes last because it could hold a comma.
		fields := slices.Concat(basicFields, health, []string{"name"})
		var table []byte
		table, err = output(ctx, "nvidia-smi", "--query-gpu="+strings.Join(fields, ","), "--format=csv,noheader,nounits")
		if err == nil {
			return parseSMI(fields, string(table))
		}
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != exitUnknownField {
			break
		}
	}
	return nil, err
}

func parseSMI(fields []string, table string) ([]Card, error) {
	var cards []Card
	for line := range strings.Lines(table) {
		cells := strings.SplitN(line, ",", len(fields))
		index, err := strconv.Atoi(strings.TrimSpace(cells[0]))
		if err != nil || len(cells) < len(fields) {
			continue // warnings share the stream
		}
		card := Card{Index: index}
		for i, cell := range cells {
			card.set(fields[i], strings.TrimSpace(cell))
		}
		cards = append(cards, card)
	}
	if len(cards) == 0 {
		return nil, fmt.Errorf("no card in its output %q", firstLine(table))
	}
	return cards, nil
}

func (c *Card) set(field, cell string) {
	if cell = strings.Trim(cell, "[]"); cell == "GPU is lost" || cell == "GPU requires reset" {
		c.Fault = cell // reported with exit status 0
		return
	}
	switch field {
	case "uuid":
		c.UUID = cell
	case "name":
		c.Name = cell
	case "memory.total":
		c.MemoryTotalMiB = number(cell)
	case "memory.used":
		c.MemoryUsedMiB = number(cell)
	case "memory.free":
		c.MemoryFreeMiB = number(cell)
	case "utilization.gpu":
		c.LoadPercent = number(cell)
	case "temperature.gpu":
		c.TemperatureC = number(cell)
	case "power.draw":
		c.PowerW = number(cell)
	default:
		c.setHealth(field, cell)
	}
}

func (c *Card) setHealth(field, cell string) {
	switch field {
	case "clocks_event_reasons.active", "clocks_throttle_reasons.active":
		reasons, _ := strconv.ParseUint(cell, 0, 64)
		c.Slowed = reasons&slowdownBits != 0
	case "ecc.errors.uncorrected.volatile.total":
		if count := number(cell); count != nil && *count > 0 {
			c.Fault = faultECC
		}
	case "remapped_rows.failure":
		if cell == "Yes" || cell == "1" {
			c.Fault = faultRemap
		}
	case "gpu_recovery_action":
		if action := strings.ToLower(cell); strings.Contains(action, "reset") || strings.Contains(action, "reboot") {
			c.Fault = "recovery action: " + cell
		}
	}
}

// number reads a cell such as 69.85 or "81559 MiB"; N/A and its kin are nil.
func number(cell string) *int {
	figure, _, _ := strings.Cut(cell, " ")
	value, err := strconv.ParseFloat(figure, 64)
	if err != nil {
		return nil
	}
	return new(int(math.Round(value)))
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
