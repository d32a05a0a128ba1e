package model

import (
	"fmt"
	"slices"
)

// moves is a state table: for each state, those that a record may go to next.
type moves[S ~string] map[S][]S

// apply changes a record's state, unless the table forbids that. Staying in a state is always allowed.
func (table moves[S]) apply(record string, state *S, next S) error {
	if *state != next && !slices.Contains(table[*state], next) {
		return fmt.Errorf("%s cannot go from %s to %s", record, *state, next)
	}
	*state = next
	return nil
}
