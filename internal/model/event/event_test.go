package event

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Scripts read these lines, and ledgers hold them.
func TestJSONIsFlatAndSurvivesARoundTrip(t *testing.T) {
	const head = `{"time":"2027-01-05T14:10:00Z","run":"k3x9q2","attempt":1,`
	for want, body := range map[string]Body{
		`"type":"acquired","account":"autodl","instance":"i","gpu":"RTX 4090","gpus":2,"price":1.88,"currency":"CNY","ssh":"ssh h"}`: &Acquired{
			Machine: Machine{Account: "autodl", Instance: "i", GPU: "RTX 4090", GPUs: 2, Price: Price{1_880_000, "CNY"}}, SSH: "ssh h",
		},
		`"type":"poll","account":"a","look":3,"next_in_seconds":6.778,"stock":[{"gpu":"g","idle":1,"refused":"too_few"}]}`: &Poll{
			Account: "a", Look: 3, NextIn: SecondsOf(6778 * time.Millisecond), Stock: []Stock{{GPU: "g", Idle: 1, Refused: TooFew}},
		},
		`"type":"finished","ending":"exited","exit_code":0,"seconds":2}`: &Finished{Ending: Exited, Seconds: 2},
		`"type":"error","code":"unexpected","fields":{"detail":"x"},"message":"Unexpected error: x"}`: &Error{
			msg.Unexpected.With("detail", "x"),
		},
	} {
		e := Event{time.Date(2027, 1, 5, 14, 10, 0, 0, time.UTC), "k3x9q2", 1, body}
		for range 2 {
			data, err := json.Marshal(e)
			if err != nil || string(data) != head+want {
				t.Fatalf("got  %s, %v\nwant %s", data, err, head+want)
			}
			if err := json.Unmarshal(data, &e); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestAnUnknownTypeIsStillShown(t *testing.T) {
	var e Event
	if err := json.Unmarshal([]byte(`{"type":"teleported"}`), &e); err != nil || !strings.Contains(e.Body.Text(msg.English), "teleported") {
		t.Errorf("got %v, %v", e, err)
	}
}

func TestTheManualListsEveryType(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/events.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, body := range emptyBodies() {
		if !regexp.MustCompile(`(?m)^\|[^|]*` + "`" + body.Type() + "`").Match(page) {
			t.Errorf("no row for %s", body.Type())
		}
	}
}
