package chat

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

// group is a chat service on a virtual clock, and the folder of its outbox.
type group struct {
	*testing.T
	dir string

	mu sync.Mutex
	// reply is its answer; while it is empty the network is down.
	reply    string
	taken    []string
	tries    []time.Time
	failures []string
}

const accepted = `{"code":0,"errcode":0}`

func inGroup(t *testing.T, story func(*group)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { story(&group{T: t, dir: t.TempDir(), reply: accepted}) })
}

func (g *group) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	time.Sleep(100 * time.Millisecond)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tries = append(g.tries, time.Now()); g.reply == "" {
		return nil, errors.New("no network")
	} else if g.reply == accepted {
		g.taken = append(g.taken, string(body))
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(g.reply)), Request: r}, nil
}

func (g *group) answer(reply string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reply = reply
}

func (g *group) open(kind string, channel Channel) *Sender {
	channel.Config = notifier.Config{URL: "https://example.test/the-hidden-key", Kind: kind}
	return Open([]Channel{channel}, Options{Transport: g, Now: time.Now, Outbox: g.dir, Failed: func(m *msg.Message) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.failures = append(g.failures, m.In(msg.English))
	}})
}

func lost(n int) event.Event {
	return event.Event{Time: time.Now(), Body: &event.Lost{Message: msg.WentOff.With("instance", fmt.Sprint("no", n, "x"), "status", "off")}}
}

// wantEachOnce checks that the first so many losses were told, in that many messages.
func (g *group) wantEachOnce(losses, messages int) {
	g.Helper()
	all := strings.Join(g.taken, "\n")
	for n := range losses {
		if strings.Count(all, fmt.Sprint("no", n, "x")) != 1 {
			g.Errorf("loss %d is not told once", n)
		}
	}
	if len(g.taken) != messages {
		g.Errorf("%d messages:\n%s", len(g.taken), all)
	}
}

func TestMessagesOutliveTheProcessThatCouldNotSendThem(t *testing.T) {
	inGroup(t, func(g *group) {
		g.answer("")
		first := g.open("feishu", Channel{})
		first.Tell(lost(0))
		first.Tell(lost(1))
		if first.Close(5 * time.Second); !strings.Contains(fmt.Sprint(g.failures), "2 message(s) for channel  wait") {
			g.Errorf("%q", g.failures)
		}
		paths, _ := filepath.Glob(g.dir + "/*.json")
		if kept, err := os.ReadFile(paths[0]); err != nil || strings.Contains(paths[0]+string(kept), "hidden") {
			g.Errorf("%s, %v", kept, err)
		}
		time.Sleep(time.Hour)
		g.answer(accepted)
		second, third := g.open("feishu", Channel{}), g.open("feishu", Channel{})
		second.Close(5 * time.Second)
		third.Close(5 * time.Second)
		if g.wantEachOnce(2, 1); !strings.Contains(g.taken[0], "(written ") {
			g.Error(g.taken)
		}
	})
}

func TestAnOutageIsReportedOnceAndOutlasted(t *testing.T) {
	inGroup(t, func(g *group) {
		g.answer("")
		s := g.open("wecom", Channel{})
		s.Tell(lost(0))
		time.Sleep(3 * time.Hour)
		g.answer(accepted)
		time.Sleep(longestBackoff + time.Second)
		s.Close(0)
		if g.wantEachOnce(1, 1); len(g.failures) != 1 || len(g.tries) > 30 {
			g.Errorf("%d tries, %q", len(g.tries), g.failures)
		}
	})
}

func TestARefusalIsNotRepeatedAndBlocksNothing(t *testing.T) {
	inGroup(t, func(g *group) {
		g.answer(`{"errcode":430101}`)
		s := g.open("dingtalk", Channel{})
		s.Tell(lost(9))
		time.Sleep(time.Minute)
		g.answer(accepted)
		s.Tell(lost(0))
		s.Close(time.Second)
		if g.wantEachOnce(1, 1); len(g.tries) != 2 || len(g.failures) != 1 {
			g.Errorf("%d tries, %q", len(g.tries), g.failures)
		}
	})
}

func TestSendersShareAQuotaAndMergeToKeepIt(t *testing.T) {
	inGroup(t, func(g *group) {
		senders := []*Sender{g.open("dingtalk", Channel{}), g.open("dingtalk", Channel{})}
		for n := range 100 {
			senders[n%2].Tell(lost(n))
			time.Sleep(time.Second)
		}
		senders[0].Close(5 * time.Minute)
		senders[1].Close(5 * time.Minute)
		g.wantEachOnce(100, min(len(g.taken), 60))
		for i := 20; i < len(g.tries); i++ {
			if span := g.tries[i].Sub(g.tries[i-20]); span < time.Minute {
				g.Errorf("21 messages in %v", span)
			}
		}
	})
}

func TestADailyQuotaHoldsUnlessAPlanRaisesIt(t *testing.T) {
	for perDay, messages := range map[int]int{0: 6, 1000: 8} {
		inGroup(t, func(g *group) {
			s := g.open("serverchan", Channel{PerDay: perDay})
			for n := range 8 {
				s.Tell(lost(n))
				time.Sleep(time.Hour)
			}
			time.Sleep(24 * time.Hour)
			if s.Close(0); len(g.taken) != messages || !strings.Contains(g.taken[messages-1], "no7x") {
				g.Errorf("%d a day: %q", perDay, g.taken)
			}
		})
	}
}

func TestAChannelGetsOnlyItsEvents(t *testing.T) {
	inGroup(t, func(g *group) {
		s := g.open("feishu", Channel{Events: []string{"lost"}})
		s.Tell(event.Event{Body: &event.Error{Message: msg.Interrupted.With()}})
		s.Tell(lost(0))
		s.Close(time.Second)
		g.wantEachOnce(1, 1)
	})
}

func TestAnOutboxThatCannotBeWrittenStopsNothing(t *testing.T) {
	inGroup(t, func(g *group) {
		g.dir = filepath.Join(os.DevNull, "outbox")
		s := g.open("feishu", Channel{})
		s.Tell(lost(0))
		s.Close(time.Second)
		g.wantEachOnce(1, 1)
	})
}
