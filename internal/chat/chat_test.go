package chat

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-snipe/snipe/internal/model/event"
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
	// slowness is added to each reply's time.
	slowness time.Duration
	// readings counts the senders' readings of the clock, of which each check of the outbox takes one.
	readings atomic.Int64
}

const (
	hook     = "https://example.test/the-hidden-key"
	accepted = `{"code":0,"errcode":0}`
)

func inGroup(t *testing.T, story func(*group)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { story(&group{T: t, dir: t.TempDir(), reply: accepted}) })
}

func (g *group) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	time.Sleep(100*time.Millisecond + g.slowness)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tries = append(g.tries, time.Now())
	if g.reply == "" {
		return nil, errors.New("no network")
	}
	if g.reply == accepted {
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
	channel.Config = notifier.Config{URL: hook, Kind: kind}
	now := func() time.Time { g.readings.Add(1); return time.Now() }
	return Open([]Channel{channel}, Options{Transport: g, Now: now, Outbox: g.dir, Failed: func(m *msg.Message) {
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
		first.Close(5 * time.Second)
		if !strings.Contains(fmt.Sprint(g.failures), "2 message(s) for channel  wait") {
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
		g.wantEachOnce(2, 1)
		if !strings.Contains(g.taken[0], "(written ") {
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
		g.wantEachOnce(1, 1)
		if len(g.failures) != 1 || len(g.tries) > 30 {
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
		g.wantEachOnce(1, 1)
		if len(g.tries) != 2 || len(g.failures) != 1 {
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
			s.Close(0)
			if len(g.taken) != messages || !strings.Contains(g.taken[messages-1], "no7x") {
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

func TestANewerSnipesOutboxIsLeftAsItIs(t *testing.T) {
	inGroup(t, func(g *group) {
		const newer = `{"version": 2, "letters": {}}`
		path := openOutbox(g.dir, notifier.Config{URL: hook}).path
		if err := os.WriteFile(path, []byte(newer), 0o600); err != nil {
			g.Fatal(err)
		}
		s := g.open("feishu", Channel{})
		s.Tell(lost(0))
		s.Close(time.Second)
		g.wantEachOnce(1, 1)
		if data, _ := os.ReadFile(path); string(data) != newer || len(g.failures) != 1 || !strings.Contains(g.failures[0], "newer snipe") {
			g.Errorf("it holds %s, and the user heard %q", data, g.failures)
		}
	})
}

func TestAnOutageDoesNotUseUpTheDaysQuota(t *testing.T) {
	inGroup(t, func(g *group) {
		g.answer("")
		s := g.open("serverchan", Channel{})
		s.Tell(lost(0))
		time.Sleep(time.Hour)
		g.answer(accepted)
		time.Sleep(longestBackoff + time.Second)
		s.Close(0)
		if len(g.taken) != 1 {
			g.Errorf("%d tries, and none got through", len(g.tries))
		}
	})
}

func TestNewsEndsABackoffButNotTheServicesPause(t *testing.T) {
	for reply, messages := range map[string]int{"": 1, `{"errcode":130101}`: 0} {
		inGroup(t, func(g *group) {
			g.answer(reply)
			s := g.open("dingtalk", Channel{})
			s.Tell(lost(0))
			time.Sleep(time.Hour + 2*time.Minute)
			g.answer(accepted)
			s.Tell(lost(1))
			s.Close(time.Second)
			g.wantEachOnce(2*messages, messages)
		})
	}
}

func TestTheTryOfADeadProcessIsRepeatedWithoutSpinning(t *testing.T) {
	inGroup(t, func(g *group) {
		dead := openOutbox(g.dir, notifier.Config{URL: "https://example.test/the-hidden-key"})
		dead.update(func(b *backlog) {
			b.Letters = []letter{{Message: notifier.Message{Text: "no0x"}, Queued: time.Now()}}
			b.Tries, b.Trying = slices.Repeat([]try{{At: time.Now()}}, 5), time.Now().Add(365*day) // and its clock was wrong
		})
		s := g.open("serverchan", Channel{})
		time.Sleep(day + time.Minute)
		s.Close(0)
		if len(g.taken) != 1 || g.readings.Load() > 200 {
			g.Errorf("%d looks, %q", g.readings.Load(), g.taken)
		}
	})
}

func TestManySendersNeitherSpinNorRepeatAFailure(t *testing.T) {
	const runs = 16
	for name, c := range map[string]struct {
		reply             string
		reports, leftOver int
	}{"down": {"", 2, runs}, "refusing": {`{"errcode":93000}`, 1, 0}, "slow": {accepted, 0, 0}} {
		inGroup(t, func(g *group) {
			g.reply, g.slowness = c.reply, 10*time.Second
			var group sync.WaitGroup
			for n := range runs {
				group.Go(func() {
					s := g.open("wecom", Channel{})
					s.Tell(lost(n))
					time.Sleep(5 * time.Minute)
					s.Close(5 * time.Second)
				})
			}
			group.Wait()
			if checks := g.readings.Load() / runs; checks > 40 || len(g.failures) != c.reports {
				g.Errorf("%s: %d looks each, %q", name, checks, g.failures)
			}
			if c.leftOver > 0 {
				g.reply, g.slowness = accepted, 0
				daemon := g.open("wecom", Channel{})
				time.Sleep(longestBackoff + time.Minute)
				daemon.Close(0)
			}
			if g.reply == accepted {
				g.wantEachOnce(runs, min(len(g.taken), 13)) // one each 10 s until the rest are late, and merged
			}
		})
	}
}

func TestARunDoesNotWaitAtItsEndForOthersMessages(t *testing.T) {
	inGroup(t, func(g *group) {
		g.slowness = 10 * time.Second
		other := g.open("feishu", Channel{})
		other.Tell(lost(0))
		time.Sleep(time.Second)
		start := time.Now()
		g.open("feishu", Channel{}).Close(5 * time.Second)
		if time.Since(start) > 0 || len(g.failures) > 0 {
			g.Errorf("%v, %q", time.Since(start), g.failures)
		}
		other.Close(time.Minute)
		g.wantEachOnce(1, 1)
	})
}
