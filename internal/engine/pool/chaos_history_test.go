package pool

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// history is a scenario that is being played in a world.
type history struct {
	*scenario
	w              *world
	sharedAccounts *sharedAccounts
	jobs           *jobRecord
	store          *faultyStore
	bills          *billWatch
	// runs are those that the commands have made, oldest first.
	runs []playedRun
	// final has all runs once the history is over, which spares the judges reading them again and again.
	final []model.State
	// processes counts the commands' own. forgetful is set if one may not learn of the latest requests of the one before: see docs/reference/safety.md.
	processes int
	forgetful bool
	// skew is how far the laptop's clock is off.
	skew atomic.Int64
	// others are the processes that run beside the command's own.
	others sync.WaitGroup

	mu sync.Mutex
	// steps counts what the commands' processes have done. atStep is what happens then.
	steps  int
	atStep map[int][]func()
	// calmSince is zero until the faults have stopped.
	calmSince   time.Time
	happened    []occurrence
	agentStruck time.Time
	// theirs are the instances that the user has started by hand.
	theirs map[string]bool
	// switchedOff has the instances that were switched off under a job.
	switchedOff map[string]switchOff
	// endedUnseen has what the instances had cost, in yuan, that were ended while their order was pending.
	endedUnseen map[string]float64
	// setBack is how far the clock has been set back, which no budget can know of.
	setBack time.Duration
	// noticed are the violations that show only while they last.
	noticed []string
}

// playedRun is a run in the ledger, with the command that made it.
type playedRun struct {
	id string
	command
	// repeated is set on the run that was started after the faults had stopped.
	repeated bool
}

// occurrence is a fault that has struck, or a command that was typed.
type occurrence struct {
	at   time.Time
	what faultKind
}

// longestCommand is far beyond any run of a scenario.
const longestCommand = 5 * time.Hour

func newHistory(w *world, s *scenario) *history {
	h := &history{scenario: s, w: w, atStep: map[int][]func(){}, theirs: map[string]bool{}, switchedOff: map[string]switchOff{}}
	w.judged, h.endedUnseen = true, map[string]float64{}
	for _, r := range rentals(w) {
		h.theirs[r.id] = r.id != original // which the run is told to use
	}
	testfiles.Tree{"tariff.yaml": chaosTariff}.Write(w, w.dir)
	if len(s.markets.autodl.Hosts) == 0 && len(s.markets.vast.Hosts) > 0 { // the limits are in yuan
		w.reconfigure("keep_awake:", "exchange_rates: {USD: ¥7.10}\nkeep_awake:")
	}
	w.env.Now = func() time.Time { return clock.System().Add(time.Duration(h.skew.Load())) }
	h.store, h.jobs = newFaultyStore(w), recordJobs(h)
	h.sharedAccounts, h.bills = openShared(h), watchBills(h)
	return h
}

// play returns the promises that were broken. It has three parts: the commands under faults, a long absence of the user,
// and a calm day on which they take up what is still open.
func (h *history) play() []string {
	h.stageWrongClock()
	h.stageRequestFaults()
	h.stageSpotSpells()
	if h.trials > 0 {
		return h.playSweep()
	}
	for _, c := range h.commands {
		h.stageFaults()
		h.carryOut(c, h.random.IntN(h.kills+1))
	}
	time.Sleep(45*time.Minute + 4*h.work) // for rivals to leave, jobs to end and timers to run
	h.others.Wait()
	h.notice(h.judgeUntoldBills()...)

	h.stopFaults()
	h.finishOpenRuns()
	h.repeatUnfinishedRun()
	time.Sleep(time.Minute) // for the last agent to leave
	return h.verdict(judges)
}

// carryOut has one process after another work on a command. All but the last are killed.
func (h *history) carryOut(c command, kills int) {
	lacksMachine, lacksRun := c.has(lastMachine) && h.lastInstance() == "", c.verb != verbRun && len(h.runs) == 0
	if lacksMachine || lacksRun {
		return
	}
	c.flags = strings.Replace(c.flags, lastMachine, h.lastInstance(), 1)
	h.note(faultKind(strings.TrimSpace(fmt.Sprint("snipe ", c.verb, " ", c.flags))))
	h.bills.inherit()
	var made string
	for n := range kills + 1 {
		if h.forgetful && h.processes > 0 {
			time.Sleep(61 * time.Second)
		}
		h.processes++
		doomed := n < kills
		h.inProcess(h.step, func(p *process) {
			if doomed {
				h.stageKill(p)
			}
			switch {
			case made == "":
				made = h.begin(p, c)
			case doomed && h.isOnAutoDLAlone() && h.oneIn(4):
				h.resumeAsOtherAccount(p, made)
			case doomed && h.oneIn(4):
				Refresh(p.ctx, p.env, h.state(made))
			default:
				_, _ = Resume(p.ctx, p.env, made, c.has("--detach")) // the ledger shows how it ended
			}
		})
		time.Sleep(h.within(pick(h.scenario, 20*time.Second, 5*time.Minute)))
	}
}

// inProcess runs one snipe process to its end.
func (h *history) inProcess(step func(), work func(*process)) {
	p := h.w.newProcess(step)
	defer p.kill()
	hang := time.AfterFunc(longestCommand, func() {
		h.notice("a command hangs")
		p.kill()
	})
	defer hang.Stop()
	work(p)
}

// begin types a command, and returns the id of the run that it has made, if any.
func (h *history) begin(p *process, c command) (made string) {
	switch c.verb {
	case verbStop:
		h.note(stopCommand)
		h.stop(p, h.lastRun().id)
	case verbRelease:
		h.note(stopCommand)
		if Stop(p.ctx, p.env, h.lastRun().id) == nil {
			_ = Release(p.ctx, p.env, h.lastRun().id, false) // it may well refuse
		}
	case verbFetch:
		h.note(fetchCommand)
		_, _ = Fetch(p.ctx, p.env, FetchRequest{Run: h.lastRun().id, Path: "results"}) // the job may have left none
	case verbRun:
		h.jobs.shutsDown.Store(c.shutsDown)
		_, err := Start(p.ctx, p.env, h.w.job(c.line()))
		if err != nil && !p.dead.Load() && h.isMistyped(err) {
			h.w.Errorf("the history tests nothing: %v", err)
		}
	}
	for _, run := range h.states() {
		known := slices.ContainsFunc(h.runs, func(r playedRun) bool { return r.id == run.ID })
		if !known && (c.verb == verbRun) == (run.Job.Fetches == "") {
			h.runs = append(h.runs, playedRun{id: run.ID, command: c})
			return run.ID
		}
	}
	return ""
}

// isMistyped reports whether a first run was refused for its command line. A later one may find its name or its machine taken.
func (h *history) isMistyped(err error) bool {
	return len(h.runs) == 0 && msg.From(err).Status() == msg.StatusUsage && !msg.BadToken.Is(err) && !msg.MarketRefused.Is(err) && !h.struck(storeOutage, flakyStore, forgetfulStore)
}

// stop is `snipe stop`, which must not succeed while the run's machine bills.
func (h *history) stop(p *process, id string) {
	wasOpen := h.state(id).Closed.IsZero()
	if Stop(p.ctx, p.env, id) != nil || p.dead.Load() || !wasOpen {
		return
	}
	l := h.state(id).Pool.Lease()
	if l == nil || l.HandedTo != "" || l.TakesOver != "" {
		return
	}
	for _, r := range h.ours() {
		if r.id == l.Instance && r.billing && !h.toldOfBill(r) && !h.usedByOpenRun(r.id) {
			h.notice("snipe stop succeeded, and " + r.id + " still bills")
		}
	}
}

func (h *history) usedByOpenRun(instance string) bool {
	return slices.ContainsFunc(h.states(), func(run model.State) bool {
		return run.Closed.IsZero() && (run.Pool.HasPendingOrder() || run.Live() != nil && run.Live().Instance == instance)
	})
}

// finishOpenRuns resumes each open run, and stops those that keep a machine on.
func (h *history) finishOpenRuns() {
	open, err := h.w.env.Ledger.OpenIDs()
	h.w.must(err)
	for _, id := range open {
		h.inProcess(func() {}, func(p *process) {
			_, _ = Resume(p.ctx, p.env, id, false) // the ledger shows how it ended
		})
	}
	for _, id := range open {
		if run := h.state(id); run.Closed.IsZero() && run.Outcome != nil && run.Live() != nil {
			h.inProcess(func() {}, func(p *process) { h.giveUpMachine(p, run) })
		}
	}
}

// giveUpMachine does what snipe advises for a machine that a run has left on. The ledger shows how each command ended.
func (h *history) giveUpMachine(p *process, run *model.State) {
	if run.Live().State == model.Retained {
		for _, path := range attempt.OnlyCopies(run, run.Live().Instance) {
			_, _ = Fetch(p.ctx, p.env, FetchRequest{Run: run.ID, Path: path})
			// snipe cannot know that the job has left nothing elsewhere on the disk.
			if !exists(run.Attempt().Dir, path, "summary") && !exists(run.Attempt().Dir, path, "epoch") {
				h.w.must(p.env.Ledger.StopFlags().AllowErasing(run.ID))
			}
		}
	}
	_ = Stop(p.ctx, p.env, run.ID)
}

// repeatUnfinishedRun starts some runs again that the faults have ended or prevented. Nothing that those left may stand in the way.
func (h *history) repeatUnfinishedRun() {
	if !h.repeatable || h.jobs.anyFinished() || !h.oneIn(2) {
		return
	}
	c := h.commands[0]
	c.flags, c.shutsDown = strings.Replace(c.flags, " --detach", "", 1), false
	h.note("the run is repeated")
	h.bills.inherit()
	h.inProcess(func() {}, func(p *process) {
		if h.begin(p, c) == "" {
			h.notice("the run is refused after the faults have stopped")
			return
		}
		h.runs[len(h.runs)-1].repeated = true
	})
	h.finishOpenRuns()
}

// lastRun passes over the runs that fetch.
func (h *history) lastRun() playedRun {
	for _, run := range slices.Backward(h.runs) {
		if run.verb == verbRun {
			return run
		}
	}
	return playedRun{}
}

func (h *history) lastInstance() string {
	for _, run := range slices.Backward(h.runs) {
		if l := h.state(run.id).Pool.Lease(); l != nil {
			return l.Instance
		}
	}
	return ""
}

func (h *history) state(id string) *model.State {
	if at := slices.IndexFunc(h.final, func(run model.State) bool { return run.ID == id }); at >= 0 {
		return &h.final[at]
	}
	run, err := h.w.env.Ledger.Find(id)
	h.w.must(err)
	return run
}

// states returns all runs, newest first.
func (h *history) states() []model.State {
	if h.final != nil {
		return h.final
	}
	all, err := h.w.env.Ledger.All()
	h.w.must(err)
	return all
}

func (h *history) stageKill(p *process) {
	kill := func() {
		if !p.dead.Load() {
			h.note(killed)
			p.kill()
		}
	}
	if h.work == 0 || h.oneIn(2) {
		h.schedule(4*time.Minute, kill)
		return
	}
	// A few steps after it has decided to move the job.
	show, after := p.env.Show, 1+h.random.IntN(12)
	p.env.Show = func(e event.Event) {
		show(e)
		if e.Body.Type() == "plan" && e.Attempt > 0 {
			h.afterSteps(after, kill)
		}
	}
}

// schedule has something happen at one of the processes' steps, or at some moment between them.
func (h *history) schedule(within time.Duration, do func()) {
	if h.oneIn(2) {
		h.afterSteps(1+h.random.IntN(90), do)
	} else {
		time.AfterFunc(h.within(within), do)
	}
}

func (h *history) afterSteps(n int, do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.atStep[h.steps+n] = append(h.atStep[h.steps+n], do)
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

func (h *history) note(what faultKind) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.happened = append(h.happened, occurrence{time.Now(), what})
}

// struck reports whether any of those faults has struck.
func (h *history) struck(kinds ...faultKind) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.happened, func(o occurrence) bool { return slices.Contains(kinds, o.what) })
}

func (h *history) notice(violations ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.noticed = append(h.noticed, violations...)
}

// story is for the report of a failure.
func (h *history) story() string {
	text := fmt.Sprintf("%.0f%% of the requests fail; the clock is off by %v; runs: %+v", 100*h.faultRate, time.Duration(h.skew.Load()), h.runs)
	if fake := h.markets.fakeMarket; fake != nil {
		text += "; on " + fake.Provider
	}
	for _, o := range h.happened {
		text += fmt.Sprint("\n", timeOfDay(o.at), " ", o.what)
	}
	for _, e := range h.jobs.all() {
		text += fmt.Sprintf("\n%s a job of %s, until %s; finished: %v", timeOfDay(e.began), e.run, timeOfDay(e.ended), e.finished)
	}
	for _, run := range h.states() {
		for _, a := range run.Attempts {
			events := h.agentFile(&run, a, "events.jsonl")
			text += fmt.Sprintf("\nevents of %s that never came:\n%s", run.Folder(a), events[min(int(a.EventsRead), len(events)):])
		}
	}
	return text + fmt.Sprintf("\n%+v\nin the store: %v", rentals(h.w), h.w.bucket.Keys())
}
