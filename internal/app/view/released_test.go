package view

import (
	"bytes"
	"encoding/json"
	"regexp"
	"testing"

	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
	"github.com/gpu-snipe/snipe/internal/testkit/released"
)

// wording is the English of a message, which may be improved. Its code and fields may not change.
var wording = regexp.MustCompile(`,"message":"(\\.|[^"\\])*"`)

func wantJSON(t *testing.T, what string, value any, want json.RawMessage) {
	t.Helper()
	got, err := json.Marshal(value)
	if err != nil || wording.ReplaceAllString(string(got), "") != wording.ReplaceAllString(string(want), "") {
		t.Errorf("%s is\n%s\nand was\n%s\n%v", what, got, want, err)
	}
}

func TestStatusAndCostAreWhatTheFirstReleaseReported(t *testing.T) {
	released.Each(t, func(t *testing.T, s released.Snapshot) {
		dir := t.TempDir()
		book, err := ledger.Open(s.Restore(t, dir))
		if err != nil {
			t.Fatal(err)
		}
		defer book.Close()
		runs, err := book.All()
		if err != nil || len(runs) != len(s.Statuses) {
			t.Fatalf("%d of %d runs: %v", len(runs), len(s.Statuses), err)
		}
		for i := range runs {
			status := struct {
				Status
				Reminder *msg.Message `json:"reminder,omitempty"`
			}{Status: StatusOf(&runs[i], s.Now)}
			if bytes.Contains(s.Statuses[i], []byte(`"reminder"`)) { // there may be more reminders, but none less
				status.Reminder = pool.Refreshed{State: &runs[i]}.NeedsAHand()
			}
			wantJSON(t, "the status", status, []byte(released.Relocate(string(s.Statuses[i]), dir)))
		}
		stops, err := book.Stops()
		if err != nil {
			t.Fatal(err)
		}
		for by, want := range s.Costs {
			wantJSON(t, "the cost by "+by, Costs(runs, stops, Grouping(by), s.Now.UTC()), want)
		}
	})
}
