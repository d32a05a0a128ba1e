package pool

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/provider"
)

// scenario is what a seed draws before anything is played.
type scenario struct {
	// random is for the goroutine that plays the history, and no other.
	random  *rand.Rand
	markets markets
	// servers names the shared servers, and maxRun is their policy's limit, if any.
	servers []string
	maxRun  time.Duration
	cluster bool
	// commands are what the user types, one after the other.
	commands []command

	// faultRate is the share of requests that go wrong. faults and kills are the most of each for one command.
	faultRate     float64
	faults, kills int

	// traits are set on the markets other than AutoDL's console and Vast.ai.
	traits provider.Traits
	// budget is in yuan, or 0. It holds for all commands together.
	budget float64
	// onlyTimer is set if no agent can hold the budget.
	onlyTimer bool
	tariff    bool
	// work is set if the run has a deadline.
	work time.Duration
	// repeatable is set if the last run, started again on a calm day, is sure to get a machine and finish.
	repeatable bool
	// trials is set if the one command is a sweep, on up to that many machines.
	trials, machines int
}

// command is one thing that the user types.
type command struct {
	verb verb
	// flags and the job `train epochs status` are a new run's.
	flags          string
	epochs, status int
	// shutsDown ends the job with `; shutdown`.
	shutsDown bool
}

type verb string

const (
	verbRun     verb = "run"
	verbFetch   verb = "fetch"
	verbStop    verb = "stop"
	verbRelease verb = "stop --release"
)

// lastMachine stands in a command's flags for the instance that the run before it had.
const lastMachine = "LAST"

func (c command) has(flag string) bool { return strings.Contains(c.flags, flag) }

func (c command) line() string { return fmt.Sprintf("%s -- train %d %d", c.flags, c.epochs, c.status) }

// family is a kind of scenario. The seeds take them in turn, so one that is listed twice is played twice as often.
type family struct {
	name string
	draw func(*scenario)
}

var families = []family{
	{"autodl", (*scenario).drawAutoDL}, {"vast", (*scenario).drawVast}, {"spot", (*scenario).drawSpot}, {"other", (*scenario).drawOtherMarket},
	{"kept", (*scenario).drawKeptMachine}, {"server", (*scenario).drawServers}, {"cluster", (*scenario).drawCluster}, {"other", (*scenario).drawOtherMarket},
	{"spot", (*scenario).drawSpot}, {"both", (*scenario).drawBoth}, {"clone", (*scenario).drawClone}, {"other", (*scenario).drawOtherMarket},
	{"named", (*scenario).drawNamedRuns}, {"other", (*scenario).drawOtherMarket}, {"autodl", (*scenario).drawAutoDL}, {"other", (*scenario).drawOtherMarket},
	{"cluster", (*scenario).drawCluster}, {"kept", (*scenario).drawKeptMachine}, {"other", (*scenario).drawOtherMarket}, {"deadline", (*scenario).drawDeadline},
	{"sweep", (*scenario).drawSweep}, {"sweep", (*scenario).drawSweep},
}

const (
	yuanPerDollar = 7.1
	// maxPrice is in yuan per GPU-hour. One host on each market costs more.
	maxPrice                     = 3.0
	dearHost                     = "dddddddddd"
	dearVast, userVast, handVast = 3, 4, 5

	usualLimits  = "--max-price ¥3 --timeout 20m --hold 4m"
	savesToStore = " --checkpoint out --store cloud --every 70s"
	smallBudget  = 0.15
	chaosTariff  = `{timezone: UTC, currency: USD, periods: [{from: "00:00", base: 0.35}, {from: "00:03", base: 0.25}, {from: "00:06", base: 0.4}]}`
)

// tariffAt is chaosTariff, in thousandths of a dollar.
func tariffAt(at time.Time) int {
	return []int{350, 250, 400}[min((at.UTC().Hour()*60+at.Minute())/3, 2)]
}

// newScenario has no market, no command and no fault yet.
func newScenario(seed uint64) *scenario { return &scenario{random: rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](s *scenario, options ...T) T { return options[s.random.IntN(len(options))] }

func (s *scenario) oneIn(n int) bool { return s.random.IntN(n) == 0 }

// within returns a time that no other timer shares, so that a history replays.
func (s *scenario) within(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

func (s *scenario) drawTrouble(maxFaultRate float64, most int) {
	s.faultRate, s.faults, s.kills = s.random.Float64()*maxFaultRate, most, most
}

func (s *scenario) drawManner() string { return pick(s, "", " --eager") + pick(s, "", " --detach") }

// drawKeeping says what becomes of a job's files. A disk is no place for the checkpoints of a machine that is meant to be lost.
func (s *scenario) drawKeeping(diskLasts bool) string {
	options := []string{"", " --then release", " --output results", " --output results --then release", savesToStore, savesToStore + " --then release", savesToStore + " --output results"}
	if diskLasts {
		options = append(options, " --checkpoint out")
	}
	return pick(s, options...)
}

// drawRun adds a run with those flags. One in four would overrun a budget, and some of the others are followed by a fetch or a release.
func (s *scenario) drawRun(flags, currency string) {
	run := command{verb: verbRun, flags: flags}
	if s.oneIn(4) {
		run.flags, run.epochs, s.budget = fmt.Sprint(flags, " --budget ", currency, smallBudget), 9, smallBudget
		s.commands = append(s.commands, run)
		return
	}
	run.epochs, run.status, s.repeatable = pick(s, 3, 3, 3, 0), pick(s, 0, 0, 1), true
	// Elsewhere a power-off is also how the market takes a machine back, or it erases the disk.
	run.shutsDown = s.oneIn(6) && len(s.markets.vast.Hosts) == 0 && !run.has("--spot") && !s.traits.StopErases
	s.commands = append(s.commands, run)
	if s.oneIn(4) {
		s.commands = append(s.commands, command{verb: pick(s, verbFetch, verbFetch, verbRelease)})
	}
}

func (s *scenario) drawAutoDL() {
	s.drawTrouble(0.35, 3)
	s.markets.autodl = s.drawFleet()
	s.drawRun("--type 4090 "+usualLimits+s.drawManner()+s.drawKeeping(true), "¥")
}

func (s *scenario) drawVast() {
	s.drawTrouble(0.35, 3)
	s.markets.vast = s.drawAuction()
	s.drawRun("--type 4090 "+usualLimits+s.drawManner()+s.drawKeeping(true), "¥")
}

func (s *scenario) drawSpot() {
	s.drawTrouble(0.35, 3)
	s.markets.vast, s.tariff = s.drawAuction(), s.oneIn(3)
	s.drawRun("--type 4090 --spot "+usualLimits+s.tariffFlag()+s.drawManner()+s.drawKeeping(false), "¥")
}

func (s *scenario) tariffFlag() string {
	if s.tariff {
		return " --tariff tariff.yaml"
	}
	return ""
}

func (s *scenario) drawBoth() {
	s.drawTrouble(0.35, 3)
	s.markets.autodl, s.markets.vast = s.drawFleet(), s.drawAuction()
	spot := pick(s, "", " --spot")
	s.drawRun("--type 4090 "+usualLimits+spot+s.drawManner()+s.drawKeeping(spot == ""), "¥")
}

// drawOtherMarket takes one of the other built-in markets, or a plug-in.
func (s *scenario) drawOtherMarket() {
	s.drawTrouble(0.35, 3)
	fake := pick(s, sandbox.FakeMarkets...)
	s.markets = on(fake.Provider)
	drawn, fleet := s.drawFleet(), &s.markets.autodl
	for i, luck := range drawn.Hosts {
		fleet.Hosts[i].FreeAfter, fleet.Hosts[i].FailsToBoot, fleet.Hosts[i].Cards = luck.FreeAfter, luck.FailsToBoot, luck.Cards
	}
	fleet.Instances, fleet.Timing = drawn.Instances, drawn.Timing

	terms := termsOf(fake)
	s.traits = terms.Traits()
	spot := s.traits.Discount != nil && s.oneIn(2)
	flags := fmt.Sprintf("--type %s,%s %s --unguarded", fake.DearType, fake.Type, strings.ReplaceAll(usualLimits, "¥", ""))
	if spot {
		flags += " --spot"
	}
	s.drawRun(flags+s.drawManner()+s.drawKeeping(!spot && !s.traits.StopErases), "")
	s.repeatable = s.repeatable && !s.hasBadHost() // some of these markets choose the host, and would choose that one each time
	s.onlyTimer = !terms.StopsItself()
	if s.onlyTimer && !terms.HasTimer(spot) {
		s.budget = 0
	}
}

func (s *scenario) isOnAutoDLAlone() bool {
	return len(s.markets.autodl.Hosts) > 0 && s.markets.fakeMarket == nil && len(s.markets.vast.Hosts) == 0
}

func (s *scenario) hasBadHost() bool {
	return slices.ContainsFunc(s.markets.autodl.Hosts, func(h sandbox.Host) bool { return h.FailsToBoot || h.Cards != 0 }) ||
		slices.ContainsFunc(s.markets.vast.Hosts, func(h sandbox.VastHost) bool { return h.FailsToBoot || h.Cards != 0 })
}

// drawDeadline is a run that has reason to change between spot and on-demand.
func (s *scenario) drawDeadline() {
	s.drawTrouble(0.25, 3)
	s.markets.vast = s.drawAuction()
	s.markets.vast.Hosts[0].MinBid, s.markets.vast.Hosts[1].MinBid = 60, 80 // so that a move pays
	if s.oneIn(3) {
		s.markets.autodl = s.drawFleet()
	} else {
		s.tariff = s.oneIn(4)
	}
	run := command{verb: verbRun, epochs: 12 + s.random.IntN(12), status: pick(s, 0, 0, 1)}
	s.work = time.Duration(run.epochs) * time.Minute
	stated := pick(s, s.work, 2*time.Hour, 2*time.Hour) // a long job takes on-demand early, and keeps slack to move with
	run.flags = fmt.Sprintf("--type 4090 %s --checkpoint out --store cloud --every %s --work %v --deadline %v --changeover %s",
		usualLimits, pick(s, "70s", "auto"), stated+pick(s, 0, -4*time.Minute), stated+pick(s, s.work/3, s.work, s.work), pick(s, "1m", "2m", "4m"))
	run.flags += pick(s, "", " --eager") + pick(s, "", "", "", " --detach") + pick(s, "", " --then release") + s.tariffFlag()
	if s.oneIn(5) {
		s.budget, run.flags = 0.5, run.flags+" --budget ¥0.5"
	}
	s.commands = []command{run}
}

func (s *scenario) drawClone() {
	s.drawTrouble(0.3, 2)
	s.markets.autodl = s.drawFleet()
	fleet, own := &s.markets.autodl, host(originalHost)
	own.FreeAfter = pick(s, 1000, 4+s.random.IntN(20), 30+s.random.IntN(30), 30+s.random.IntN(30))
	fleet.Hosts = append(fleet.Hosts, own)
	fleet.Instances = append(fleet.Instances, sandbox.Instance{ID: original, Host: own.ID, GPUs: 1, Status: "shutdown", ExtraDisk: 10 << 30})
	fleet.Cloning = sandbox.Cloning{Takes: s.within(pick(s, 2*time.Minute, 2*time.Minute, 40*time.Minute)), Fails: s.oneIn(8), StaysOff: s.oneIn(6), Silent: s.oneIn(12)}
	run := command{verb: verbRun, epochs: 3, status: pick(s, 0, 1)}
	run.flags = "--instance " + original + " --clone-after 1m --max-price 3 --timeout 50m --hold 4m" + s.drawManner() + pick(s, "", " --checkpoint out", savesToStore)
	if s.oneIn(3) {
		run.flags, run.epochs, s.budget = run.flags+" --budget 0.5", 20, 0.5
	}
	s.commands = []command{run}
}

// drawKeptMachine is several runs on one machine, the user's own or a rented one, which the first of them keeps on.
func (s *scenario) drawKeptMachine() {
	s.drawTrouble(0.2, 1)
	first := command{verb: verbRun, flags: "--type 4090", epochs: 1}
	switch s.random.IntN(4) {
	case 0:
		s.markets.vast = s.drawAuction()
	case 1:
		s.markets.autodl = s.drawFleet()
	default:
		s.markets.autodl, first.flags = s.drawFleet(), "--instance "+original
		fleet := &s.markets.autodl
		fleet.Hosts = append(fleet.Hosts, host(originalHost))
		fleet.Instances = append(fleet.Instances, sandbox.Instance{ID: original, Host: originalHost, GPUs: 1, Status: "shutdown"})
	}
	first.flags += " --then keep " + usualLimits + s.drawManner()
	if s.oneIn(4) {
		first.flags += " --budget ¥0.6"
	}
	s.commands = []command{first}
	for range 1 + s.random.IntN(2) {
		flags := "--instance " + lastMachine + " " + usualLimits + s.drawManner() + pick(s, "", " --then keep", " --then keep", " --then stop") + pick(s, "", " --output results")
		s.commands = append(s.commands, command{verb: verbRun, flags: flags, epochs: pick(s, 0, 1, 2), status: pick(s, 0, 0, 1)})
	}
	if s.oneIn(2) {
		s.commands = append(s.commands, command{verb: verbStop})
	}
}

// drawNamedRuns is the same run twice, as a schedule would start it.
func (s *scenario) drawNamedRuns() {
	s.drawTrouble(0.2, 2)
	if s.oneIn(3) {
		s.markets.vast = s.drawAuction()
	} else {
		s.markets.autodl = s.drawFleet()
	}
	run := command{verb: verbRun, flags: "--name nightly --type 4090 " + usualLimits + s.drawManner() + s.drawKeeping(true), epochs: 2, status: pick(s, 0, 0, 1)}
	s.commands = []command{run, run}
}

// drawServers is a run that queues on two shared servers, and may rent after a while.
func (s *scenario) drawServers() {
	s.drawTrouble(0.2, 3)
	s.servers, s.repeatable = []string{"one", "two"}, true
	run := command{verb: verbRun, flags: "--on lab --timeout 20m", epochs: 4, status: pick(s, 0, 0, 1)}
	keeping := pick(s, "", " --output results", savesToStore, savesToStore+" --output results")
	if s.oneIn(3) {
		s.markets.autodl, run.flags = s.drawFleet(), "--on lab,sandbox --type 4090 --rent-after 2m "+usualLimits
	}
	if strings.Contains(keeping, "--checkpoint") && s.oneIn(2) {
		s.maxRun = 150 * time.Second
	}
	run.flags += pick(s, "", " --detach") + keeping
	s.commands = []command{run}
	if s.oneIn(4) {
		s.commands = append(s.commands, command{verb: verbFetch})
	}
}

// drawCluster is a batch job, which may need several turns because of its time limit.
func (s *scenario) drawCluster() {
	s.drawTrouble(0.35, 3)
	s.cluster, s.repeatable = true, true
	flags := "--on hpc --timeout 20m" + pick(s, "", " --detach") + pick(s, "", " --output results") +
		pick(s, "", " --checkpoint out", savesToStore, " --checkpoint out --time 200s", savesToStore+" --time 200s")
	s.commands = []command{{verb: verbRun, flags: flags, epochs: 4, status: pick(s, 0, 0, 1)}}
}

func (s *scenario) drawTiming() sandbox.Timing {
	return sandbox.Timing{Listed: s.within(90 * time.Second), Boot: s.within(time.Minute), Stop: s.within(20 * time.Second)}
}

// drawFleet is a market with fixed prices. The user is working on its first instance by hand.
func (s *scenario) drawFleet() sandbox.FleetOptions {
	first, second, dear := host(hostA), host(hostB), host(dearHost)
	second.Price, dear.Price = 1900, 3100
	options := hosts(first, second, dear)
	options.Instances = []sandbox.Instance{{ID: hostB + "-00000001", Host: hostB, GPUs: 1, Status: "running"}}
	if s.faultRate > 0 {
		first := &options.Hosts[0]
		first.FreeAfter, first.FailsToBoot, first.Cards = s.random.IntN(6), s.oneIn(6), pick(s, 0, 0, 0, sandbox.CardLost)
		options.Hosts[1].FreeAfter, options.ForgetNames, options.Timing = s.random.IntN(12), s.oneIn(4), s.drawTiming()
	}
	return options
}

// drawAuction is Vast.ai. The user is working on its first instance by hand.
func (s *scenario) drawAuction() sandbox.VastOptions {
	options := auction(1).vast
	options.Hosts[1].Price = 420
	options.Hosts = append(options.Hosts, sandbox.VastHost{ID: dearVast, Model: "RTX 4090", Price: 600, MinBid: 430},
		sandbox.VastHost{ID: userVast, Model: "RTX 3090", Price: 200, MinBid: 100}, sandbox.VastHost{ID: handVast, Model: "RTX 3090", Price: 200, MinBid: 100})
	options.Instances = []sandbox.VastInstance{{Host: userVast, Status: "running"}}
	if s.faultRate > 0 {
		first := &options.Hosts[0]
		first.FreeAfter, first.FailsToBoot, first.Cards = s.random.IntN(6), s.oneIn(8), pick(s, 0, 0, 0, 0, sandbox.CardLost)
		options.Timing, options.StopLeavesBid, options.MinBidIsOwnBid = s.drawTiming(), s.oneIn(2), s.oneIn(2)
	}
	return options
}

// on returns a fake market with its sample of hosts, as hostA, hostB and dearHost.
func on(name string) markets {
	fake := sandbox.FakeMarketOf(name)
	all := slices.Clone(fake.Hosts)
	all[0].ID, all[1].ID, all[2].ID = hostA, hostB, dearHost
	return markets{fakeMarket: fake, autodl: hosts(all...)}
}

// termsOf returns a market that can only tell its traits and abilities.
func termsOf(fake sandbox.FakeMarket) *market.Market {
	driver, _ := allDrivers().Find(fake.Provider)
	opened, err := driver.Open(provider.Config{Token: sandbox.Token, HTTP: &http.Client{}, Options: fake.Options})
	if err != nil {
		panic(err)
	}
	m := &market.Market{Account: &account.Account{Provider: opened}}
	m.Config.ShutdownCommand = fake.ShutdownCommand
	return m
}
