package pool

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
)

// history is one run's luck.
type history struct {
	random  *rand.Rand
	markets markets
	line    string
	// traits are set on a twin.
	traits provider.Traits
	// onlyTimer is set if no agent can hold the budget.
	onlyTimer bool
	// budget is in yuan, or 0.
	budget float64
	tariff bool
	// work is set if the run has a deadline.
	work time.Duration
	// faultRate is the share of requests that go wrong, and crashes how often the controller dies.
	faultRate        float64
	crashes, mishaps int

	// skew is how far the controller's clock is off.
	skew atomic.Int64

	mu sync.Mutex
	// steps counts what the controllers have done. atStep is what happens to them then.
	steps  int
	atStep map[int][]func()
	// theirs are the instances that the user has started by hand.
	theirs      map[string]bool
	happened    []string
	mishapTimes []time.Time
	// switchedOff has the time at which each instance was switched off under its job.
	switchedOff map[string]time.Time
	// forgetful is set if one process may not learn of another's latest requests: see docs/safety.md.
	forgetful bool
	// pardon is machine time that no budget can be held to.
	pardon time.Duration
}

const (
	yuanPerDollar = 7.1
	// maxPrice is in yuan per GPU-hour. One host on each market costs more.
	maxPrice                     = 3.0
	dearHost                     = "dddddddddd"
	dearVast, userVast, handVast = 3, 4, 5
	longestRun                   = 5 * time.Hour
)

const chaosTariff = `{timezone: UTC, currency: USD, periods: [{from: "00:00", base: 0.35}, {from: "00:03", base: 0.25}, {from: "00:06", base: 0.4}]}`

// tariffAt is chaosTariff, in thousandths of a dollar.
func tariffAt(at time.Time) int {
	return []int{350, 250, 400}[min((at.UTC().Hour()*60+at.Minute())/3, 2)]
}

func calmHistory(seed uint64) *history {
	return &history{random: rand.New(rand.NewPCG(seed, 0)), atStep: map[int][]func(){}, theirs: map[string]bool{}, switchedOff: map[string]time.Time{}}
}

func newHistory(seed uint64) *history {
	h := calmHistory(seed)
	h.faultRate, h.crashes, h.mishaps = h.random.Float64()*0.35, h.random.IntN(4), h.random.IntN(4)
	place := pick(h, "autodl", "autodl", "vast", "spot", "spot", "spot", "both")
	if place == "autodl" || place == "both" {
		h.markets.autodl = h.autodl()
	}
	if place != "autodl" {
		h.markets.vast = h.vast()
	}
	h.line = fmt.Sprintf("--type 4090 --max-price ¥%v --timeout 20m --hold 4m", maxPrice) + pick(h, "", " --eager") + pick(h, "", " --detach")
	keeping := []string{"", " --then release", " --checkpoint out --store cloud --every 70s", " --checkpoint out --store cloud --every 70s --then release"}
	if place == "spot" || place == "both" && h.random.IntN(2) == 0 {
		if h.line, h.tariff = h.line+" --spot", place == "spot" && h.random.IntN(3) == 0; h.tariff {
			h.line += " --tariff tariff.yaml"
		}
	} else {
		keeping = append(keeping, " --checkpoint out")
	}
	if h.line += pick(h, keeping...); h.random.IntN(4) == 0 {
		h.budget = 0.15
		h.line += " --budget ¥0.15 -- train 9"
	} else {
		h.line += pick(h, " -- train 3", " -- train 3", " -- train 3 1", " -- train 0 1")
	}
	return h
}

// newDeadlineHistory is a run that has reason to change between spot and on-demand.
func newDeadlineHistory(seed uint64) *history {
	h := calmHistory(^seed)
	h.faultRate, h.crashes, h.mishaps = h.random.Float64()*0.25, h.random.IntN(4), h.random.IntN(4)
	if h.markets.vast = h.vast(); h.random.IntN(3) == 0 {
		h.markets.autodl = h.autodl()
	}
	h.markets.vast.Hosts[0].MinBid, h.markets.vast.Hosts[1].MinBid = 60, 80 // so that a move pays
	epochs := 12 + h.random.IntN(12)
	h.work = time.Duration(epochs) * time.Minute
	stated := pick(h, h.work, 2*time.Hour, 2*time.Hour) // a long job takes on-demand early, and keeps slack to move with
	h.line = fmt.Sprintf("--type 4090 --max-price ¥%v --timeout 20m --hold 4m --checkpoint out --store cloud --every %s --work %v --deadline %v --changeover %s",
		maxPrice, pick(h, "70s", "auto"), stated+pick(h, 0, -4*time.Minute), stated+pick(h, h.work/3, h.work, h.work), pick(h, "1m", "2m", "4m"))
	h.line += pick(h, "", " --eager") + pick(h, "", "", "", " --detach") + pick(h, "", " --then release")
	if h.tariff = len(h.markets.autodl.Hosts) == 0 && h.random.IntN(4) == 0; h.tariff {
		h.line += " --tariff tariff.yaml"
	}
	if h.random.IntN(5) == 0 {
		h.budget = 0.5
		h.line += " --budget ¥0.5"
	}
	h.line += fmt.Sprint(" -- train ", epochs, pick(h, "", "", " 1"))
	return h
}

// stageSpells has spot come and go.
func (h *history) stageSpells(w *world) {
	available := h.random.IntN(4) == 0
	w.setSpot(available)
	for at := time.Duration(0); at < 2*h.work; {
		at, available = at+h.within(h.work), !available
		now := available
		time.AfterFunc(at, func() {
			if w.setSpot(now); !now {
				h.note("spot goes")
			}
		})
	}
}

// killNearAMove kills a controller a few steps after it has decided to leave its machine.
func (h *history) killNearAMove(l *life) {
	show, after := l.env.Show, 1+h.random.IntN(12)
	l.env.Show = func(e event.Event) {
		if show(e); e.Body.Type() == "plan" && e.Attempt > 0 {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.atStep[h.steps+after] = append(h.atStep[h.steps+after], func() {
				h.note("kill -9")
				l.kill()
			})
		}
	}
}

func pick[T any](h *history, options ...T) T { return options[h.random.IntN(len(options))] }

// within returns a time that no other timer shares, so that a history replays.
func (h *history) within(d time.Duration) time.Duration {
	return time.Duration(h.random.Int64N(int64(d)))
}

func (h *history) timing() sandbox.Timing {
	return sandbox.Timing{Listed: h.within(90 * time.Second), Boot: h.within(time.Minute), Stop: h.within(20 * time.Second)}
}

// On each market the user is working on the first instance by hand.
func (h *history) autodl() sandbox.FleetOptions {
	first, second, dear := host(hostA), host(hostB), host(dearHost)
	second.Price, dear.Price = 1900, 3100
	options := hosts(first, second, dear)
	options.Instances = []sandbox.Instance{{ID: hostB + "-00000001", Host: hostB, GPUs: 1, Status: "running"}}
	if h.faultRate > 0 {
		first := &options.Hosts[0]
		first.FreeAfter, first.FailsToBoot, first.Cards = h.random.IntN(6), h.random.IntN(6) == 0, pick(h, 0, 0, 0, sandbox.CardLost)
		options.Hosts[1].FreeAfter, options.ForgetNames, options.Timing = h.random.IntN(12), h.random.IntN(4) == 0, h.timing()
	}
	return options
}

func (h *history) vast() sandbox.VastOptions {
	options := auction(1).vast
	options.Hosts[1].Price = 420
	options.Hosts = append(options.Hosts, sandbox.VastHost{ID: dearVast, Model: "RTX 4090", Price: 600, MinBid: 430},
		sandbox.VastHost{ID: userVast, Model: "RTX 3090", Price: 200, MinBid: 100}, sandbox.VastHost{ID: handVast, Model: "RTX 3090", Price: 200, MinBid: 100})
	options.Instances = []sandbox.VastInstance{{Host: userVast, Status: "running"}}
	first := &options.Hosts[0]
	first.FreeAfter, first.FailsToBoot, first.Cards = h.random.IntN(6), h.random.IntN(8) == 0, pick(h, 0, 0, 0, 0, sandbox.CardLost)
	options.Timing, options.StopLeavesBid, options.MinBidIsOwnBid = h.timing(), pick(h, true, false), pick(h, true, false)
	return options
}

// stage lays the history's faults in wait.
func (h *history) stage(w *world) {
	w.env.Now = func() time.Time { return clock.System().Add(time.Duration(h.skew.Load())) }
	common := []sandbox.Fault{sandbox.LoseRequest, sandbox.LoseReply, sandbox.LoseReply, sandbox.ProxyPage, sandbox.Reply(502, "Bad Gateway")}
	const staleFor = 20 * time.Second
	for _, m := range []struct {
		stage  func(string, ...sandbox.Fault)
		faults []sandbox.Fault
	}{
		{w.market.Stage, []sandbox.Fault{sandbox.Throttle, sandbox.Reply(200, `{"code":"ServerBusy","msg":"服务正忙"}`), w.market.ServeStale(staleFor), w.market.ServeStale(staleFor)}},
		{w.vast.Stage, []sandbox.Fault{sandbox.VastThrottle, sandbox.Reply(200, `{"success":false}`), w.vast.ServeStale(staleFor), w.vast.ServeStale(staleFor)}},
	} {
		for range 80 {
			if h.random.Float64() < h.faultRate {
				m.stage("", pick(h, slices.Concat(common, m.faults)...))
			} else {
				m.stage("", sandbox.Before(func() {}))
			}
		}
	}
	for range h.mishaps {
		mishap := pick(h, h.possibleMishaps(w, h.within(8*time.Minute), h.random.IntN(200))...)
		h.forgetful = h.forgetful || mishap.name == "full disk" || mishap.name == "clock jump"
		h.schedule(8*time.Minute+h.work, func() {
			h.note(mishap.name)
			mishap.do()
		})
	}
}

// schedule has something happen at one of the controller's steps, or at some moment between them.
func (h *history) schedule(within time.Duration, do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.random.IntN(2) == 0 {
		at := h.steps + 1 + h.random.IntN(90)
		h.atStep[at] = append(h.atStep[at], do)
	} else {
		time.AfterFunc(h.within(within), do)
	}
}

func (h *history) step() {
	h.mu.Lock()
	h.steps++
	due := h.atStep[h.steps]
	h.mu.Unlock()
	for _, do := range due {
		do()
	}
}

func (h *history) note(what string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.mishapTimes = append(h.mishapTimes, time.Now())
	h.happened = append(h.happened, time.Now().Format(time.TimeOnly)+" "+what)
}

// noteSwitchOff passes over the machines of which a power-off is also how the market takes them back.
func (h *history) noteSwitchOff(w *world, r rental) {
	state, err := w.env.Ledger.Find("")
	if err != nil || r.status != "running" {
		return
	}
	if a := state.Live(); a != nil && a.Instance == r.id && state.At(model.Running) && !a.Preemptible() && !a.Erases && !a.Wakes && h.work == 0 {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.switchedOff[r.id] = time.Now()
	}
}

func (h *history) own(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.theirs[id] = true
}

func (h *history) excuse(d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pardon += d
}

type mishap struct {
	name string
	do   func()
}

// possibleMishaps last for span, if they end, and have that size.
func (h *history) possibleMishaps(w *world, span time.Duration, size int) []mishap {
	lasting := func(set func(bool)) func() {
		return func() {
			set(true)
			time.AfterFunc(span, func() { set(false) })
		}
	}
	toOurs := func(do func(rental)) func() {
		return func() {
			for _, r := range h.ours(w) {
				do(r)
			}
		}
	}
	// Half of the power cuts are the host's fault, and the others are the user's or the job's doing.
	cut := func(r rental) {
		if size%2 == 0 {
			w.market.Fail(r.id)
		} else {
			h.noteSwitchOff(w, r)
			w.market.PowerOff(r.id)
		}
		w.vast.PowerOff(r.id)
	}
	all := []mishap{
		{"expired token", func() { w.market.ExpireToken(); w.vast.ExpireToken() }},
		{"cut connection", lasting(w.machines.Cut.Store)},
		{"full disk", lasting(w.fillDisk)},
		{"clock jump", func() {
			jump := time.Duration(size-100) * 6 * time.Second
			h.skew.Add(int64(jump))
			h.excuse(max(-jump, 0))
		}},
		{"Ctrl-C", func() {
			select {
			case w.commands <- engine.Interrupt:
			default:
			}
		}},
		{"power cut", toOurs(cut)},
		{"SIGTERM and power cut", toOurs(func(r rental) {
			w.machines.Terminate(r.id)
			time.AfterFunc(span/40, toOurs(func(still rental) { // its owner may have taken it over meanwhile
				if still.id == r.id {
					cut(still)
				}
			}))
		})},
	}
	if len(h.markets.autodl.Hosts) > 0 {
		all = append(all, mishap{"order by hand", func() { h.own(w.market.Order(hostA, "by hand")) }},
			mishap{"power-on by hand", toOurs(func(r rental) {
				// One that snipe is still stopping, or has yet to see off, cannot be told from its own boot.
				if r.status == "shutdown" && !h.traits.StopErases && h.seenOff(w, r.id) {
					h.own(r.id)
					w.market.PowerOn(r.id, false)
				}
			})})
	}
	if len(h.markets.vast.Hosts) > 0 {
		outbid := mishap{"outbid", lasting(func(on bool) {
			for _, host := range []int{cheap, spare} {
				w.vast.Rival(host, map[bool]int{true: 260 + size*host}[on])
			}
		})}
		all = append(all, outbid, outbid, outbid, outbid,
			mishap{"taken on demand", lasting(func(on bool) { w.vast.TakeOnDemand(cheap, on) })},
			mishap{"host offline", toOurs(func(r rental) {
				w.vast.SetStatus(r.id, "offline")
				time.AfterFunc(span, func() { w.vast.SetStatus(r.id, "running") })
			})},
			mishap{"order by hand", sync.OnceFunc(func() {
				if !slices.ContainsFunc(w.vast.Instances(), func(i sandbox.VastInstance) bool { return i.Host == handVast }) {
					h.own(w.vast.Order(handVast, "by hand"))
				}
			})})
	}
	return all
}

func (h *history) seenOff(w *world, id string) bool {
	state, err := w.env.Ledger.Find("")
	return err == nil && !state.Pool.HasPendingOrder() && (state.Live() == nil || state.Live().Instance != id) &&
		slices.ContainsFunc(state.Pool.Leases, func(l *model.Lease) bool { return l.Instance == id })
}

// play runs the history and returns the promises that it broke.
func (h *history) play(w *world) []string {
	for _, r := range rentals(w) {
		if r.id != original { // which the run is told to use
			h.own(r.id)
		}
	}
	testfiles.Tree{"tariff.yaml": chaosTariff}.Write(w, w.dir)
	if len(h.markets.autodl.Hosts) == 0 && len(h.markets.vast.Hosts) > 0 { // the limits are in yuan
		w.reconfigure("keep_awake:", "exchange_rates: {USD: ¥7.10}\nkeep_awake:")
	}
	if h.stage(w); h.work > 0 {
		h.stageSpells(w)
	}
	judge := h.startJudge(w)
	j := w.job(h.line)
	for n := range h.crashes + 1 {
		l := w.newLife(h.step)
		if n < h.crashes && h.work > 0 && h.random.IntN(2) == 0 {
			h.killNearAMove(l)
		} else if n < h.crashes {
			h.schedule(4*time.Minute, func() {
				h.note("kill -9")
				l.kill()
			})
		}
		hang := time.AfterFunc(longestRun, func() {
			w.Error("the run hangs")
			l.kill()
		})
		// How it ends is not judged, only what it leaves.
		if state, err := w.env.Ledger.Find(""); msg.NoRuns.Is(err) {
			_, err := Start(l.ctx, l.env, j)
			if err != nil && msg.From(err).Status() == msg.StatusUsage && !msg.BadToken.Is(err) && !msg.MarketRefused.Is(err) && !l.dead.Load() {
				w.Errorf("the history tests nothing: %v", err)
			}
		} else if w.must(err); n < h.crashes && h.random.IntN(4) == 0 {
			Refresh(l.ctx, l.env, state)
		} else {
			_, _ = Resume(l.ctx, l.env, "", j.Detach)
		}
		hang.Stop()
		l.kill()
		time.Sleep(h.within(pick(h, 20*time.Second, 5*time.Minute)))
		if h.forgetful {
			time.Sleep(61 * time.Second)
		}
	}
	time.Sleep(45*time.Minute + 4*h.work) // for rivals to leave, jobs to end and timers to run
	return judge()
}
