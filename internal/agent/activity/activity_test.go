package activity

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/proc"
)

func kinds(signs []Sign) (names []string) {
	for _, s := range signs {
		names = append(names, strings.TrimSpace(string(s.Kind)+" "+s.What))
	}
	return names
}

func TestACardWorksOnlyWithLoadAndAProgram(t *testing.T) {
	for name, c := range map[string]struct {
		card gpu.Card
		want []string
	}{
		"training":                  {gpu.Card{LoadPercent: new(90), MemoryUsedMiB: new(9000)}, []string{"gpu 0"}},
		"an idle notebook":          {gpu.Card{LoadPercent: new(0), MemoryUsedMiB: new(9000)}, nil},
		"empty, with a stuck load":  {gpu.Card{LoadPercent: new(100), MemoryUsedMiB: new(450)}, nil},
		"empty, with no load shown": {gpu.Card{MemoryUsedMiB: new(450)}, nil},
		"used, with no load shown":  {gpu.Card{MemoryUsedMiB: new(9000)}, []string{"unknown GPU"}},
		"another tenant's":          {gpu.Card{Index: 1, LoadPercent: new(90), MemoryUsedMiB: new(9000)}, nil},
	} {
		got := kinds(OfCards(gpu.Reading{Cards: []gpu.Card{c.card}}, nil, map[int]int{0: 450}))
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestWhatCountsAsWork(t *testing.T) {
	for name, c := range map[string]struct {
		program string
		usage   proc.Usage
		network int64
		want    []string
	}{
		"a service that ticks":  {"python", proc.Usage{CPU: 100 * time.Millisecond, IO: 1e5}, 1e4, nil},
		"preparing data":        {"python", proc.Usage{CPU: 9 * time.Second}, 0, []string{"cpu python"}},
		"a download":            {"wget", proc.Usage{IO: 1e8}, 1e8, []string{"disk wget", "network"}},
		"carrying snipe's data": {"sshd:", proc.Usage{CPU: 9 * time.Second, IO: 1e8}, 0, nil},
		"no network counters":   {"python", proc.Usage{}, -1, []string{"unknown network"}},
	} {
		p := process{Process: proc.Process{PID: 7, Args: []string{c.program}}}
		before := counters{at: time.Unix(0, 0)}
		now := counters{at: time.Unix(15, 0), usages: map[string]proc.Usage{p.id(): c.usage}, network: c.network}
		if got := kinds(compare(before, now, []process{p})); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAForgottenTabIsNoWork(t *testing.T) {
	busy := proc.Usage{CPU: 9 * time.Second, IO: 2e8}
	for name, c := range map[string]struct {
		process process
		network int64
		want    []string
	}{
		"a tunnel and its traffic":   {process{tunnel: true}, 1.1e8, nil},
		"a download beside a tunnel": {process{tunnel: true}, 3e8, []string{"network"}},
		"TensorBoard":                {process{Process: proc.Process{Args: []string{"python", "/my env/bin/tensorboard", "--logdir", "."}}}, 0, nil},
		"its reader":                 {process{Process: proc.Process{Args: []string{"/x/tensorboard_data_server/bin/server"}}}, 0, nil},
		"installing it":              {process{Process: proc.Process{Args: []string{"pip", "install", "tensorboard"}}}, 0, []string{"cpu pip", "disk pip"}},
	} {
		now := counters{at: time.Unix(15, 0), usages: map[string]proc.Usage{c.process.id(): busy}, network: c.network}
		if got := kinds(compare(counters{at: time.Unix(0, 0)}, now, []process{c.process})); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestTheLoopbackIsNoTraffic(t *testing.T) {
	const table = `Inter-|   Receive                                                |  Transmit
 face |bytes    packets errs drop fifo frame compressed multicast|bytes    packets errs drop fifo colls carrier compressed
    lo: 9000 1 0 0 0 0 0 0 9000 1 0 0 0 0 0 0
  eth0:100 1 0 0 0 0 0 0 20 1 0 0 0 0 0 0
`
	if got, unread := networkBytes(table), networkBytes(""); got != 120 || unread != -1 {
		t.Errorf("got %d, and %d for no table", got, unread)
	}
}

func TestOnlyAnOpenConnectionIsALogin(t *testing.T) {
	connected := []string{connectionEnv + "=10.0.0.1 5 10.0.0.2 22"}
	sshd := proc.Process{PID: 5, Args: []string{"sshd-session:", "root@notty"}}
	for name, c := range map[string]struct {
		program string
		session int
		parent  proc.Process
		want    bool
	}{
		"an editor's connection": {"bash", 7, sshd, true},
		"left under nohup":       {"python", 6, proc.Process{PID: 1}, false},
		"left under setsid":      {"node", 7, proc.Process{PID: 1}, false},
		"a pane of tmux":         {"bash", 7, proc.Process{PID: 6, Args: []string{"tmux"}}, false},
	} {
		p := process{Process: proc.Process{PID: 7, Session: c.session, Parent: c.parent.PID, Args: []string{c.program}, Env: connected}, parent: c.parent}
		if isLogin(p) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}
