package pool

import (
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func TestAHuntAdaptsItsPaceToTheHistoryAndSuggestsEagerOnce(t *testing.T) {
	soldOut := host(hostA)
	soldOut.Idle = 0
	simulate(t, hosts(soldOut), func(w *world) {
		for _, c := range []struct {
			flags                 string
			least, most           int
			fastStarts, suggested int
		}{
			{"--timeout 5m", 5, 15, 0, 0},
			{"--timeout 1h", 60, 80, 0, 1},
			{"--timeout 1h", 290, 320, 1, 1}, // the history now shows a scarce card
			{"--timeout 1h --eager=false", 60, 80, 0, 0},
			{"--timeout 1h --eager", 500, 540, 0, 0},
			{"--max-retries 30", 30, 30, 0, 1},
		} {
			polls, said := len(w.market.Requests(sandbox.PathPoll)), len(w.transcript())
			w.snipe(msg.StatusGaveUp, "--type 4090 "+c.flags)
			polls = len(w.market.Requests(sandbox.PathPoll)) - polls
			fastStarts, suggested := strings.Count(w.transcript()[said:], "have been scarce"), strings.Count(w.transcript()[said:], "With --eager it polls every 7s")
			if polls < c.least || polls > c.most || fastStarts != c.fastStarts || suggested != c.suggested {
				w.Errorf("%s: %d polls, %d fast starts, %d suggestions", c.flags, polls, fastStarts, suggested)
			}
			time.Sleep(time.Minute)
		}
	})
}
