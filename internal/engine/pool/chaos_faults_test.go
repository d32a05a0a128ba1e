package pool

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/testkit/simulated"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// faultKind names something that goes wrong, or that the user does in the middle of a run.
type faultKind string

const (
	killed        faultKind = "kill -9"
	fullDisk      faultKind = "full disk"
	clockJump     faultKind = "clock jump"
	ctrlC         faultKind = "Ctrl-C"
	stopCommand   faultKind = "stop"
	fetchCommand  faultKind = "fetch"
	statusCommand faultKind = "status"
	cutConnection faultKind = "cut connection"

	storeOutage    faultKind = "store outage"
	flakyStore     faultKind = "flaky store"
	forgetfulStore faultKind = "manifests read as missing"

	otherToken    faultKind = "another account's token"
	expiredToken  faultKind = "expired token"
	hostFailure   faultKind = "host failure"
	powerOff      faultKind = "power-off"
	deletedByHand faultKind = "deletion by hand"
	orderByHand   faultKind = "order by hand"
	powerOnByHand faultKind = "power-on by hand"
	outbid        faultKind = "outbid"
	takenOnDemand faultKind = "taken on demand"
	hostOffline   faultKind = "host offline"
	spotGoes      faultKind = "spot goes"

	agentKilled faultKind = "agent killed"
	agentFrozen faultKind = "agent frozen"
	visit       faultKind = "the user logs in"

	serverReboot faultKind = "server reboot"
	cardsTaken   faultKind = "colleagues take the cards"
	preemption   faultKind = "pre-emption"
	nodeFailure  faultKind = "node failure"
	jobCancelled faultKind = "cancelled by hand"
)

// losses are the faults that may take a machine from its job.
var losses = []faultKind{hostFailure, powerOff, deletedByHand, outbid, takenOnDemand, hostOffline, spotGoes, preemption, nodeFailure}

type fault struct {
	kind   faultKind
	strike func()
}

// extent is how long a fault lasts, if it ends, and how large it is, from 0 to 199.
type extent struct {
	span time.Duration
	size int
}

func (e extent) lasting(set func(on bool)) func() {
	return func() {
		set(true)
		time.AfterFunc(e.span, func() { set(false) })
	}
}

// stageFaults lays one command's faults in wait.
func (h *history) stageFaults() {
	for range h.random.IntN(h.faults + 1) {
		e := extent{h.within(8 * time.Minute), h.random.IntN(200)}
		f := pick(h.scenario, slices.Concat(h.laptopFaults(e), h.storeFaults(e), h.marketFaults(e), h.sharedAccounts.faults(e))...)
		h.forgetful = h.forgetful || f.kind == fullDisk || f.kind == clockJump
		h.schedule(8*time.Minute+h.work, func() {
			if h.faultsStopped().IsZero() {
				h.note(f.kind)
				f.strike()
			}
		})
	}
}

// stopFaults makes the day calm. The faults that last have ended by themselves.
func (h *history) stopFaults() {
	h.note("the faults stop")
	h.mu.Lock()
	h.calmSince = time.Now()
	h.mu.Unlock()
	h.w.market.RenewToken()
	h.w.vast.RenewToken()
	if h.cluster {
		h.sharedAccounts.cluster.stopLosing()
	}
	select {
	case <-h.w.commands: // a Ctrl-C that no process was there for
	default:
	}
	if h.work > 0 {
		h.w.setSpot(true)
	}
}

func (h *history) faultsStopped() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calmSince
}

// stageWrongClock has some laptops' clocks off by a time zone from the start. That is no reason for anything to go wrong.
func (h *history) stageWrongClock() {
	const timeZone = 8 * time.Hour
	rents := len(h.markets.autodl.Hosts)+len(h.markets.vast.Hosts) > 0
	if rents && h.faultRate > 0 && !h.tariff {
		h.skew.Store(int64([]time.Duration{-timeZone, timeZone, 0, 0, 0, 0, 0, 0}[int(h.faultRate*1e6)%8]))
	}
}

// stageRequestFaults spoils a share of the first requests to each market.
func (h *history) stageRequestFaults() {
	const staleFor, requests = 20 * time.Second, 80
	common := []sandbox.Fault{sandbox.LoseRequest, sandbox.LoseReply, sandbox.LoseReply, sandbox.ProxyPage, sandbox.Reply(502, "Bad Gateway")}
	stage := func(stage func(string, ...sandbox.Fault), stale sandbox.Fault, own ...sandbox.Fault) {
		all := slices.Concat(common, own, []sandbox.Fault{stale, stale})
		for range requests * len(h.commands) {
			spoiled, spoil := h.random.Float64() < h.faultRate, pick(h.scenario, all...)
			stage("", func(w http.ResponseWriter, serve func(http.ResponseWriter)) {
				if spoiled && h.faultsStopped().IsZero() {
					spoil(w, serve)
				} else {
					serve(w)
				}
			})
		}
	}
	fleet, vast := h.w.market, h.w.vast
	stage(fleet.Stage, fleet.ServeStale(staleFor), sandbox.Throttle, sandbox.Reply(200, `{"code":"ServerBusy","msg":"服务正忙"}`))
	stage(vast.Stage, vast.ServeStale(staleFor), sandbox.VastThrottle, sandbox.Reply(200, `{"success":false}`))
}

// stageSpotSpells has spot come and go under a run with a deadline.
func (h *history) stageSpotSpells() {
	if h.work == 0 {
		return
	}
	available := h.oneIn(4)
	h.w.setSpot(available)
	for at := time.Duration(0); at < 2*h.work; {
		at, available = at+h.within(h.work), !available
		now := available
		time.AfterFunc(at, func() {
			h.w.setSpot(now)
			if !now {
				h.note(spotGoes)
			}
		})
	}
}

func (h *history) laptopFaults(e extent) []fault {
	all := []fault{
		{cutConnection, e.lasting(h.w.machines.Cut.Store)},
		{fullDisk, e.lasting(h.w.fillDisk)},
		{clockJump, func() {
			jump := time.Duration(e.size-100) * 6 * time.Second
			h.skew.Add(int64(jump))
			h.mu.Lock()
			defer h.mu.Unlock()
			h.setBack += max(-jump, 0)
		}},
		{ctrlC, func() {
			select {
			case h.w.commands <- engine.Interrupt:
			default:
			}
		}},
	}
	if h.trials > 0 {
		return append(all, h.sweepFaults()...)
	}
	all = append(all, []fault{
		{stopCommand, h.inOtherProcess(func(p *process, run *model.State) { h.stop(p, run.ID) })},
		{statusCommand, h.inOtherProcess(func(p *process, run *model.State) { Refresh(p.ctx, p.env, run) })},
	}...)
	// A fetch that starts a machine is a run of its own, outside the budget, and beside any later command.
	if h.budget == 0 && len(h.commands) == 1 {
		all = append(all, fault{fetchCommand, h.inOtherProcess(func(p *process, run *model.State) {
			_, _ = Fetch(p.ctx, p.env, FetchRequest{Run: run.ID, Path: "results"}) // there may be none yet
		})})
	}
	return all
}

// inOtherProcess returns a fault that types a command about the latest run in a second terminal.
func (h *history) inOtherProcess(work func(*process, *model.State)) func() {
	return func() {
		run, err := h.w.env.Ledger.Find("")
		if err != nil {
			return
		}
		h.others.Go(func() {
			h.inProcess(func() {}, func(p *process) {
				p.env.Commands = nil
				work(p, run)
			})
		})
	}
}

// resumeAsOtherAccount resumes a run with the token of an empty account, under the same name. One that has a machine must rent nothing there.
func (h *history) resumeAsOtherAccount(p *process, id string) {
	w, run := h.w, h.state(id)
	if !run.Pool.HasPendingOrder() && (run.Live() == nil || !run.Live().Rented()) {
		return
	}
	h.note(otherToken)
	options := hosts(host(hostB))
	options.Machines, options.Timing = simulated.NewMachines(filepath.Join(w.dir, "other")), sandbox.RealTiming
	other := sandbox.NewAutoDL(options)
	defer other.Close()
	own, err := os.ReadFile(filepath.Join(w.dir, "config.yaml"))
	w.must(err)
	testfiles.Tree{"other.yaml": strings.Replace(string(own), sandbox.Token, other.LogIn(longestCommand), 1)}.Write(w, w.dir)
	p.env.Transport = processTransport{p, sandbox.Transport{Handler: sandbox.Parts{AutoDL: other, Chat: w.chat}.Handler()}}
	p.env.Config = func(string) (*config.Config, error) {
		return config.Load(filepath.Join(w.dir, "other.yaml"), false, p.env.Drivers, func(string) string { return "" })
	}
	_, _ = Resume(p.ctx, p.env, id, true) // it should refuse
	if len(other.Instances())+len(other.Released()) > 0 {
		h.notice("a second machine was rented on another account")
	}
}

func (h *history) storeFaults(e extent) []fault {
	if !h.commands[0].has("--store") {
		return nil
	}
	return []fault{
		{storeOutage, e.lasting(h.store.down.Store)}, {flakyStore, e.lasting(h.store.flaky.Store)}, {forgetfulStore, e.lasting(h.store.forgetful.Store)},
	}
}

func (h *history) marketFaults(e extent) (all []fault) {
	w := h.w
	if len(h.markets.autodl.Hosts)+len(h.markets.vast.Hosts) == 0 {
		return nil
	}
	// Half of the power cuts are the host's fault, and the others are the user's doing.
	cutKind, cut := hostFailure, func(r rental) { h.noteEnd(r); w.market.Fail(r.id); w.vast.PowerOff(r.id) }
	if e.size%2 == 1 {
		cutKind, cut = powerOff, h.switchOff
	}
	all = []fault{
		{expiredToken, func() { w.market.ExpireToken(); w.vast.ExpireToken() }},
		{cutKind, h.toOurs(cut)},
		{cutKind, h.toOurs(func(r rental) {
			w.machines.Terminate(r.id)
			time.AfterFunc(e.span/40, h.toOurs(func(still rental) { // its owner may have taken it over meanwhile
				if still.id == r.id {
					h.note(cutKind)
					cut(still)
				}
			}))
		})},
	}
	all = append(all, h.agentFaults(e)...)
	if len(h.markets.autodl.Hosts) > 0 {
		all = append(all, h.fleetFaults()...)
	}
	if len(h.markets.vast.Hosts) > 0 {
		all = append(all, h.auctionFaults(e)...)
	}
	return all
}

// agentFaults strike one of the agent's processes, and leave the others time to replace it. None is a reason for a job to fail.
func (h *history) agentFaults(e extent) []fault {
	machines, role := h.w.machines, simulated.Roles[e.size%len(simulated.Roles)]
	toOneProcess := func(strike func(string, simulated.Role) bool) func() {
		return func() {
			if h.mayStrikeAgent() {
				h.toOurs(func(r rental) { strike(r.id, role) })()
			}
		}
	}
	return []fault{{agentKilled, toOneProcess(machines.Kill)}, {agentFrozen, toOneProcess(machines.Freeze)}, {visit, e.lasting(machines.Visited.Store)}}
}

func (h *history) mayStrikeAgent() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.agentStruck) < 5*time.Minute {
		return false
	}
	h.agentStruck = time.Now()
	return true
}

func (h *history) fleetFaults() []fault {
	market := h.w.market
	return []fault{
		{orderByHand, func() { h.own(market.Order(hostA, "by hand")) }},
		{powerOnByHand, h.toOurs(func(r rental) {
			// One that snipe is still stopping, or has yet to confirm stopped, cannot be told from its own boot.
			if r.status == "shutdown" && !h.traits.StopErases && len(h.commands) == 1 && h.confirmedStopped(r.id) {
				h.own(r.id)
				market.PowerOn(r.id, false)
			}
		})},
		{deletedByHand, h.toOurs(func(r rental) {
			if r.status == "running" && !r.onVast && r.id != original {
				h.noteSwitchOff(r, true)
				market.Delete(r.id)
			}
		})},
	}
}

func (h *history) auctionFaults(e extent) []fault {
	vast := h.w.vast
	rivals := fault{outbid, e.lasting(func(on bool) {
		for _, host := range []int{cheap, spare} {
			vast.Rival(host, map[bool]int{true: 260 + e.size*host}[on])
		}
	})}
	return []fault{
		rivals, rivals, rivals, rivals,
		{takenOnDemand, e.lasting(func(on bool) { vast.TakeOnDemand(cheap, on) })},
		{hostOffline, h.toOurs(func(r rental) {
			vast.SetStatus(r.id, "offline")
			time.AfterFunc(e.span, func() { vast.SetStatus(r.id, "running") })
		})},
		{orderByHand, sync.OnceFunc(func() {
			if !slices.ContainsFunc(vast.Instances(), func(i sandbox.VastInstance) bool { return i.Host == handVast }) {
				h.own(vast.Order(handVast, "by hand"))
			}
		})},
	}
}

func (h *history) toOurs(strike func(rental)) func() {
	return func() {
		for _, r := range h.ours() {
			strike(r)
		}
	}
}

func (h *history) own(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.theirs[id] = true
}

func (h *history) confirmedStopped(id string) bool { return h.wasLeased(id) && !h.usedByOpenRun(id) }

func (h *history) wasLeased(id string) bool {
	return slices.ContainsFunc(h.states(), func(run model.State) bool {
		return slices.ContainsFunc(run.Pool.Leases, func(l *model.Lease) bool { return l.Instance == id })
	})
}

// noteEnd is called before a fault ends a machine, which snipe may never have seen.
func (h *history) noteEnd(r rental) {
	unseen := r.billing && slices.ContainsFunc(h.states(), func(run model.State) bool {
		return run.Pool.HasPendingOrder() && (run.Pool.Order.Instance == r.id || !h.wasLeased(r.id))
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	if unseen {
		h.endedUnseen[r.id] = r.yuan
	}
}

// switchOff is a power-off, or a deletion, that the market's evidence cannot show to be a loss.
type switchOff struct {
	at      time.Time
	run     string
	deleted bool
	// orders is how many there had been.
	orders int
}

func (h *history) switchOff(r rental) {
	h.noteSwitchOff(r, false)
	h.w.market.PowerOff(r.id)
	h.w.vast.PowerOff(r.id)
}

// noteSwitchOff records no run for the machines of which a power-off is also how the market takes them back.
func (h *history) noteSwitchOff(r rental, deleted bool) {
	h.noteEnd(r)
	off := switchOff{at: time.Now(), orders: len(h.w.seen("ordered")), deleted: deleted}
	for _, run := range h.states() {
		l := run.Live()
		if l != nil && l.Instance == r.id && run.At(model.Running) && !l.Preemptible() && !l.Erases && !l.Wakes && h.work == 0 {
			off.run = run.ID
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.status == "running" {
		h.switchedOff[r.id] = off
	}
}
