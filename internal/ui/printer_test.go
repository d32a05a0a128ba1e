package ui

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func TestJSONLinesDoNotDependOnHowTheOutputArrived(t *testing.T) {
	const log = "one\r\n\n 10%\r 50%\r训练完成\nlast"
	want := []string{"one", "", " 10%", " 50%", "训练完成", "last"}
	for first := range len(log) {
		for second := first; second < len(log); second++ {
			var out strings.Builder
			p := &Printer{Out: &out, JSON: true}
			for _, part := range []string{log[:first], log[first:second], log[second:]} {
				p.Event(event.Event{Body: &event.Log{Output: part}})
			}
			p.Close()
			var got []string
			for line := range strings.Lines(out.String()) {
				var e event.Log
				if err := json.Unmarshal([]byte(line), &e); err != nil {
					t.Fatal(err)
				}
				got = append(got, e.Output)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("cut at %d and %d: %q", first, second, got)
			}
		}
	}
}

func TestTheStatusLineCountsDownAndMakesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		p := &Printer{Err: &screen, Width: func() int { return 24 }}
		p.Event(event.Event{Time: time.Now(), Body: &event.Poll{Look: 1, NextIn: 3}})
		time.Sleep(1500 * time.Millisecond)
		p.Close()
		if want := "\rLook 1, next in 3s: so…\x1b[K\rLook 1, next in 2s: so…\x1b[K\r\x1b[K"; screen.String() != want {
			t.Errorf("got %q", screen.String())
		}
	})
}

func TestTablesAlignWideTextAndDisarmIt(t *testing.T) {
	var out strings.Builder
	(&Printer{Out: &out, Lang: msg.Chinese}).Table(msg.ChannelsHeader.With(), [][]any{{"实验室\x1b\n群", "feishu", 1}, {"a", "b", 2}})
	if want := "渠道       类型    结果\n实验室 群  feishu  1\na          b       2\n"; out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}

func TestAProgressBarMakesWayForAnAnswer(t *testing.T) {
	var screen strings.Builder
	p := &Printer{Out: &screen, Err: &screen, Width: func() int { return 80 }}
	defer p.Close()
	p.Event(event.Event{Time: time.Now(), Body: &event.Progress{What: "out", Bytes: 1, Total: 2}})
	if p.Answer(msg.Delivered.With()); !strings.HasSuffix(screen.String(), "\r\x1b[Kdelivered\n") {
		t.Errorf("got %q", screen.String())
	}
}
