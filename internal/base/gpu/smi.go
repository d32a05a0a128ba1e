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
	"time"
)

var basicFields = []string{"index", "uuid", "memory.total", "memory.used", "memory.free", "utilization.gpu", "temperature.gpu", "power.draw", "compute_mode"}

// healthFields are tried in turn, newest driver first: one unknown field fails a whole query.
var healthFields = [][]string{
	{"ecc.errors.uncorrected.volatile.total", "clocks_event_reasons.active", "mig.mode.current", "remapped_rows.failure", "gpu_recovery_action"},
	{"ecc.errors.uncorrected.volatile.total", "clocks_throttle_reasons.active", "mig.mode.current"},
	{"ecc.errors.uncorrected.volatile.total", "clocks_throttle_reasons.active"},
	{},
}

// nvidia-smi's exit statuses.
const (
	exitUnknownField = 2
	exitNoSuchCard   = 6
	exitCardLost     = 15
)

// smi reads cards through nvidia-smi, and remembers which fields its driver knows.
type smi struct {
	tier int
	// nextReport is the earliest time to ask for the full report again.
	nextReport time.Time
}

func (s *smi) read(ctx context.Context, withProcesses bool) ([]Card, error) {
	cards, err := s.query(ctx)
	if err != nil && strings.Contains(err.Error(), "device handle") || exitStatus(err) == exitCardLost {
		cards, err = s.queryEach(ctx, err)
	}
	if err == nil && (withProcesses || slices.ContainsFunc(cards, func(c Card) bool { return c.Unified })) {
		s.readProcesses(ctx, cards)
	}
	return cards, err
}

// wslSMI is where WSL has nvidia-smi. A login over SSH does not have that folder on its PATH.
var wslSMI = "/usr/lib/wsl/lib/nvidia-smi"

func runSMI(ctx context.Context, args ...string) ([]byte, error) {
	program := "nvidia-smi"
	if _, err := exec.LookPath(program); err != nil {
		if path, err := exec.LookPath(wslSMI); err == nil {
			program = path
		}
	}
	return output(ctx, append([]string{program}, args...)...)
}

func (s *smi) query(ctx context.Context, more ...string) ([]Card, error) {
	for ; ; s.tier++ {
		// The name goes last because it could hold a comma.
		fields := slices.Concat(basicFields, healthFields[s.tier], []string{"name"})
		table, err := runSMI(ctx, append([]string{"--query-gpu=" + strings.Join(fields, ","), "--format=csv,noheader,nounits"}, more...)...)
		if err == nil {
			return parseSMI(fields, string(table))
		}
		if exitStatus(err) != exitUnknownField || s.tier == len(healthFields)-1 {
			return nil, err
		}
	}
}

// queryEach asks card by card, because one that is lost fails the query for all.
func (s *smi) queryEach(ctx context.Context, whole error) ([]Card, error) {
	const maxCards = 16
	var cards []Card
	lastGood := -1
	for index := range maxCards {
		one, err := s.query(ctx, "-i", strconv.Itoa(index))
		if exitStatus(err) == exitNoSuchCard || ctx.Err() != nil {
			break
		}
		if err != nil {
			cards = append(cards, Card{Index: index, Fault: "GPU is lost"})
		} else {
			cards, lastGood = append(cards, one[0]), index
		}
	}
	if lastGood < 0 {
		return nil, whole
	}
	return cards[:min(lastGood+2, len(cards))], nil // keep one failed card after the last good one; later indices may not exist
}

func exitStatus(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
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
	cell = strings.Trim(cell, "[]")
	if cell == "GPU is lost" || cell == "GPU requires reset" {
		c.Fault = cell // reported with exit status 0
		return
	}
	switch field {
	case "uuid":
		c.UUID = cell
	case "name":
		c.Name = cell
	case "memory.total":
		c.MemoryTotalMiB, c.Unified = number(cell), cell == "N/A" || cell == "Not Supported"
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
	case "compute_mode":
		c.Exclusive = strings.HasPrefix(cell, "Exclusive")
		if cell == "Prohibited" {
			c.Fault = faultMode
		}
	case "mig.mode.current":
		if cell == "Enabled" {
			c.Fault = faultMIG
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
