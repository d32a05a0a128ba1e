//go:build unix

package monitor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model"
)

// machine is a server with two like cards, which runs the real agent's helpers in this process.
type machine struct {
	lab.Machine
	home                         string
	usedMiB, load, boots, logins atomic.Int32
	asleep, attended, blind      atomic.Bool
}

// serve makes every host that machine, except "hung", which never answers.
func (w *world) serve() *machine {
	m := &machine{home: w.dir}
	m.Machine = lab.Machine{
		Dir: filepath.Join(w.dir, "queue"), PolicyFile: filepath.Join(w.dir, "policy.yaml"), Now: w.env.Now,
		Attended: func(context.Context) bool { return m.attended.Load() },
		Read: func(context.Context, bool) (gpu.Reading, error) {
			card := gpu.Card{Name: "RTX 4090", MemoryUsedMiB: new(int(m.usedMiB.Load())), LoadPercent: new(int(m.load.Load()))}
			if m.blind.Load() {
				card.LoadPercent = nil
			}
			second := card
			second.Index = 1
			return gpu.Reading{Cards: []gpu.Card{card, second}}, nil
		},
	}
	w.env.Reach = func(ctx context.Context, shared account.SharedAccount, _ func(sent, total int64)) (agent.Link, error) {
		if shared.Host == "hung" {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		m.logins.Add(1)
		return m, nil
	}
	return m
}

func (m *machine) Close() error { return nil }

func (m *machine) Call(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	if m.asleep.Load() {
		return errors.New("no route to host")
	}
	return agent.Local{System: host.System{Home: m.home, Boot: strconv.Itoa(int(m.boots.Load())), Lab: m.Machine}}.Call(ctx, args, stdin, stdout)
}

func TestUseIsSampledAndAHungHostDelaysNoOther(t *testing.T) {
	simulate(t, nil, func(w *world) {
		m := w.serve()
		m.usedMiB.Store(20_000)
		m.load.Store(90)
		w.configure("lab: {provider: host, hosts: [hung, gpu01]}")
		w.startDaemon()
		w.after(time.Hour + time.Second)
		hours := 0.0
		for _, use := range m.Usage(2) {
			hours += use.GPUHours
		}
		labs := w.monitor.Labs()
		if hours < 1.99 || hours > 2.01 || m.logins.Load() != 1 || len(labs) != 2 || len(labs[0].Cards) != 2 || labs[1].Host != "hung" || labs[1].Error == nil {
			w.Errorf("%v GPU-hours, %d logins, %+v", hours, m.logins.Load(), labs)
		}

		w.configure("local: {provider: local, monitor: true}")
		w.after(time.Minute)
		if labs := w.monitor.Labs(); len(labs) != 1 || labs[0].Account != "local" {
			w.Errorf("%+v", labs)
		}
		m.asleep.Store(true)
		w.after(2 * time.Hour)
		if logins := m.logins.Load(); logins > 12 {
			w.Errorf("%d logins", logins)
		}
	})
}

func TestAnIdleHolderIsNamedOnceInEachSpell(t *testing.T) {
	simulate(t, nil, func(w *world) {
		m := w.serve()
		m.usedMiB.Store(20_000)
		w.configure("lab: {provider: host, hosts: [gpu01]}")
		w.startDaemon()
		w.after(55 * time.Minute)
		w.after(10*time.Minute, "[snipe] lab gpu01: ? has kept 40000 MiB of GPU 0, 1 at under 10 % load for 1h")
		w.startDaemon()
		w.after(70 * time.Minute)
		m.load.Store(90)
		w.after(5 * time.Minute)
		m.load.Store(0)
		w.after(65*time.Minute, "has kept")
	})
}

// sleeper configures a server whose when_idle touches a file, and returns a check of whether it has since the last.
// It is this computer, whose commands read no login profile.
func (w *world) sleeper() (ran func() bool) {
	path := filepath.Join(w.dir, "slept")
	w.configure(fmt.Sprintf(`local: {provider: local, idle_for: 20m, when_idle: "touch '%s'"}`, path))
	return func() bool { return os.Remove(path) == nil }
}

const sleeping = "running the `when_idle` command"

func TestWhenIdleRunsOnceInEachSpell(t *testing.T) {
	simulate(t, nil, func(w *world) {
		m, ran := w.serve(), w.sleeper()
		w.startDaemon()
		w.after(19 * time.Minute)
		w.after(2*time.Minute, sleeping)
		runs := []bool{ran()}
		w.after(30 * time.Minute)
		w.startDaemon()
		w.after(30 * time.Minute)
		runs = append(runs, ran())

		m.asleep.Store(true)
		w.after(time.Hour)
		m.asleep.Store(false)
		w.after(19 * time.Minute)
		w.after(20*time.Minute, sleeping)
		runs = append(runs, ran())
		if !slices.Equal(runs, []bool{true, false, true}) {
			w.Error(runs)
		}

		w.configure(`local: {provider: local, idle_for: 20m, when_idle: "echo not allowed >&2; exit 3"}`)
		m.attended.Store(true)
		w.after(5 * time.Minute)
		m.attended.Store(false)
		w.after(time.Hour, sleeping, "failed with status 3: not allowed")
	})
}

func TestWhatIsNotKnownToBeIdleStartsTheWaitAnew(t *testing.T) {
	during := func(set func(on bool)) {
		set(true)
		time.Sleep(3 * time.Minute)
		set(false)
	}
	figure := func(v *atomic.Int32, value int32) func(bool) {
		return func(on bool) { v.Store(map[bool]int32{true: value}[on]) }
	}
	for name, disturb := range map[string]func(*world, *machine){
		"memory in use":        func(_ *world, m *machine) { during(figure(&m.usedMiB, 5000)) },
		"load":                 func(_ *world, m *machine) { during(figure(&m.load, 50)) },
		"unknown load":         func(_ *world, m *machine) { during(m.blind.Store) },
		"a login":              func(_ *world, m *machine) { during(m.attended.Store) },
		"no answer":            func(_ *world, m *machine) { during(m.asleep.Store) },
		"a reboot":             func(_ *world, m *machine) { m.boots.Add(1) },
		"the watcher's sleep":  func(w *world, _ *machine) { w.slept.Add(int64(time.Hour)) },
		"the daemon's restart": func(w *world, _ *machine) { w.startDaemon() },
		"a job between two looks": func(w *world, m *machine) {
			instance, err := m.Take(w.Context(), lab.Wait{Want: gpu.Want{Min: 1, Max: 1}, Changed: func(lab.Standing) {}})
			w.must(err)
			time.Sleep(10 * time.Second)
			instance.Release()
		},
		"an open run": func(w *world, _ *machine) {
			state := &model.State{Run: model.Run{ID: "run"}}
			during(func(on bool) {
				if !on {
					state.Closed = time.Now()
				}
				w.must(w.env.Ledger.Save(state))
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, nil, func(w *world) {
				m, ran := w.serve(), w.sleeper()
				w.startDaemon()
				w.after(15 * time.Minute)
				disturb(w, m)
				w.after(19 * time.Minute)
				if ran() {
					w.Error("it ran too soon")
				}
				w.after(10*time.Minute, sleeping)
				if !ran() {
					w.Error("it never ran")
				}
			})
		})
	}
}
