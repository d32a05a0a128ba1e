package model

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-snipe/snipe/internal/model/event"
)

func TestEveryOpenLeaseCanBeStoppedAndClosed(t *testing.T) {
	for state := range leaseMoves {
		for _, next := range []LeaseState{Stopping, Closed} {
			from := state
			if err := leaseMoves.apply("a lease", &from, next); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestAForbiddenMoveChangesNothing(t *testing.T) {
	var run State
	l := &Lease{Number: 1, State: Closed}
	a := run.Assign(l)
	if err := run.MoveLease(l, Ready); err == nil || l.State != Closed {
		t.Errorf("a closed lease became %s: %v", l.State, err)
	}
	if err := a.MoveTo(Ended); err == nil || a.State != Assigned {
		t.Errorf("an attempt that never ran became %s: %v", a.State, err)
	}
	pool := Pool{State: PoolOpen}
	if err := pool.MoveTo(PoolClosed); err == nil {
		t.Error("a pool with work was closed")
	}
}

func TestClosingALeaseEndsItsAttempt(t *testing.T) {
	for _, c := range []struct {
		attempt Attempt
		lost    bool
		want    AttemptState
	}{
		{Attempt{State: Assigned}, false, Cancelled},
		{Attempt{State: Staging, Go: true}, false, Unknown},
		{Attempt{State: Running}, false, Unknown},
		{Attempt{State: Running}, true, Lost},
		{Attempt{State: Ended, Result: &event.Finished{}}, false, Done},
	} {
		l := &Lease{State: Ready, Ending: Ending{Lost: c.lost}}
		run := State{Attempts: []*Attempt{&c.attempt}, Pool: Pool{Leases: []*Lease{l}}}
		if err := run.MoveLease(l, Closed); err != nil || c.attempt.State != c.want {
			t.Errorf("got %s, %v; want %s", c.attempt.State, err, c.want)
		}
	}
}

// documented reads the state table that follows a heading of the architecture page.
func documented[S ~string](t *testing.T, heading string) moves[S] {
	page, err := os.ReadFile("../../docs/contributing/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), heading)
	section, _, _ = strings.Cut(section, "\n#")
	table := moves[S]{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|.*\\|(.*)\\|").FindAllStringSubmatch(section, -1) {
		for _, next := range strings.FieldsFunc(row[2], func(r rune) bool { return !unicode.IsLetter(r) }) {
			table[S(row[1])] = append(table[S(row[1])], S(next))
		}
	}
	return table
}

func TestTheManualShowsTheStateTables(t *testing.T) {
	if diff := cmp.Diff(leaseMoves, documented[LeaseState](t, "The states of a lease")); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(attemptMoves, documented[AttemptState](t, "The states of an attempt")); diff != "" {
		t.Error(diff)
	}
}
