package ui

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/gpu-snipe/snipe/internal/model/event"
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
		if want := "\rPoll 1, next in 3s: so…\x1b[K\r\x1b[K\rPoll 1, next in 2s: so…\x1b[K\r\x1b[K"; screen.String() != want {
			t.Errorf("got %q", screen.String())
		}
	})
}

func TestAStatusIsRedrawnOnATerminalAndRareInALog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen, log, out strings.Builder
		terminal, file := &Printer{Err: &screen, Width: func() int { return 80 }}, &Printer{Out: &out, Err: &log, JSON: true}
		for done := range 15 {
			terminal.Status(msg.Replaying.With("done", done, "total", 15))
			file.Status(msg.Replaying.With("done", done, "total", 15))
			time.Sleep(time.Second)
		}
		if got := screen.String(); strings.Count(got, "\rReplaying") != 15 || strings.Contains(got, "\n") {
			t.Errorf("the terminal shows %q", got)
		}
		if got := log.String(); strings.Count(got, "\n") != 2 || !strings.HasSuffix(got, "Replaying: 10 of 15\n") || out.Len() > 0 {
			t.Errorf("the log has %q, and the output %q", got, &out)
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
	p.Answer(msg.Delivered.With())
	if !strings.HasSuffix(screen.String(), "\r\x1b[Kdelivered\n") {
		t.Errorf("got %q", screen.String())
	}
}

func TestAProvidersTextCannotSteerTheTerminal(t *testing.T) {
	const hostile = "a\x1b]0;title\a\u009b2J\x9b\u202e\u2066\u2028\r\b\x7fz"
	failure := msg.Unexpected.With("detail", hostile)
	events := []event.Event{
		{Run: hostile, Body: &event.Poll{Look: 1, NextIn: 3, Account: hostile}},
		{Body: &event.Progress{What: hostile}},
		{Body: &event.Acquired{SSH: hostile}},
		{Run: hostile, Body: &event.Warning{Message: failure}},
	}
	for name, p := range map[string]*Printer{"log": {}, "daemon": {ManyRuns: true}, "JSON": {JSON: true}, "terminal": {Width: func() int { return 200 }}} {
		var screen strings.Builder
		p.Out, p.Err = &screen, &screen
		for _, e := range events {
			p.Event(e)
		}
		p.Say(failure)
		p.History(events)
		p.Table(msg.ChannelsHeader.With(), [][]any{{hostile}})
		p.Answer(failure)
		p.Prompt(failure)
		p.Fail(failure)
		err := p.Value(hostile)
		shown := screen.String()
		if p.Width != nil { // the status line's own
			shown = strings.NewReplacer("\r\x1b[K", "", "\x1b[K", "", "\rPoll", "", "\r[-", "").Replace(shown)
		}
		if err != nil || !utf8.ValidString(shown) || strings.ContainsAny(shown, "\x1b\a\u009b\u202e\u2066\u2028\r\b\x7f") {
			t.Errorf("%s: %v %q", name, err, shown)
		}
	}
}

func TestJSONKeepsWhatItEscapes(t *testing.T) {
	const want = "卡\u009b\u202e\x7f😀"
	var out strings.Builder
	var got string
	if err := (&Printer{Out: &out}).Line(want); err != nil || json.Unmarshal([]byte(out.String()), &got) != nil || got != want {
		t.Errorf("got %s, %v", out.String(), err)
	}
}
