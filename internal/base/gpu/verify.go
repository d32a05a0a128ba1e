package gpu

import (
	"errors"
	"fmt"
	"strings"
)

// Need is what was paid for. Names are not compared: markets and drivers call one card differently.
type Need struct {
	Count int `json:"count"`
	// MemoryMiB is the nominal size of each card; 0 if unknown.
	MemoryMiB int `json:"memory_mib,omitempty"`
	// MayBeInUse is set on a machine where the user's own programs may be running.
	MayBeInUse bool `json:"may_be_in_use,omitempty"`
}

const (
	// Real cards fall up to 8 % short of their nominal size, ECC included.
	leastMemoryPercent = 88
	// A fresh machine's cards are empty; more than this belongs to someone else.
	maxUsedMiB = 1024
)

// Verify returns the first cards that meet the need, or an error that says what is wrong with the rest.
func Verify(cards []Card, need Need) ([]Card, error) {
	var fit []Card
	var problems []string
	for _, card := range cards {
		if problem := card.problem(need); problem != "" {
			problems = append(problems, fmt.Sprintf("GPU %d: %s", card.Index, problem))
		} else if len(fit) < need.Count {
			fit = append(fit, card)
		}
	}
	if len(fit) < need.Count {
		return nil, errors.New(strings.Join(append([]string{fmt.Sprintf("%d of %d cards usable", len(fit), need.Count)}, problems...), "; "))
	}
	return fit, nil
}

func (c Card) problem(need Need) string {
	switch {
	case c.Fault != "":
		return c.Fault
	case c.MemoryTotalMiB == nil || c.MemoryUsedMiB == nil:
		return "its memory cannot be read"
	case *c.MemoryTotalMiB*100 < need.MemoryMiB*leastMemoryPercent:
		return fmt.Sprintf("%d MiB of memory instead of %d", *c.MemoryTotalMiB, need.MemoryMiB)
	case *c.MemoryUsedMiB > maxUsedMiB && !need.MayBeInUse:
		return fmt.Sprintf("%d MiB already in use", *c.MemoryUsedMiB)
	}
	return ""
}
