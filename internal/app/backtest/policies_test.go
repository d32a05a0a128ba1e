package backtest

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
)

const awsTick, gcpTick = 195 * time.Second, 10 * time.Minute

var (
	referencePrices                 = Prices{3, 10}
	greedy, uniform, snipe, optimum = policies[0], policies[1], policies[2], policies[3]
)

// publicTraces reads a set that is not part of the repository.
func publicTraces(t testing.TB, set string) (traces []Trace) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join("..", "..", "..", "..", "shared", "data", "traces", set, "*.csv"))
	if len(files) == 0 {
		t.Skip("the public traces are not beside the checkout")
	}
	for _, file := range files {
		read, err := Reading{Zone: time.UTC, Prices: true}.File(file)
		if err != nil {
			t.Fatal(err)
		}
		traces = append(traces, read...)
	}
	return traces
}

func windowsOf(t testing.TB, traces []Trace, job Job) (all []window) {
	t.Helper()
	for _, trace := range traces {
		windows, err := trace.windows(job, referencePrices)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, windows...)
	}
	return all
}

var firstRow = Job{Work: 48 * time.Hour, Deadline: 60 * time.Hour, Changeover: 13 * time.Minute}

// underRace reports whether the race detector is on, which makes this arithmetic twenty times slower.
func underRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestTheReferenceTable(t *testing.T) {
	sets := map[string][]Trace{"aws-v100": publicTraces(t, "aws-v100"), "gcp-h100": publicTraces(t, "gcp-h100")}
	for i, row := range []struct {
		set                            string
		job                            Job
		windows                        int
		greedy, uniform, optimum, goal float64
	}{
		{"aws-v100", firstRow, 480, 72.11, 66.09, 59.41, 63.9},
		{"aws-v100", Job{886 * awsTick, 984 * awsTick, 4 * awsTick, 0}, 480, 80.20, 73.39, 63.45, 73.39},
		{"aws-v100", Job{886 * awsTick, 1477 * awsTick, 4 * awsTick, 0}, 470, 58.26, 57.14, 51.83, 57.14},
		{"aws-v100", Job{886 * awsTick, 1108 * awsTick, awsTick, 0}, 480, 68.41, 58.11, 55.43, 58.11},
		{"aws-v100", Job{886 * awsTick, 1108 * awsTick, 8 * awsTick, 0}, 480, 75.48, 72.96, 63.03, 72.96},
		{"gcp-h100", Job{288 * gcpTick, 360 * gcpTick, gcpTick, 0}, 294, 59.71, 57.59, 53.19, 57.59},
	} {
		windows := windowsOf(t, sets[row.set], row.job)
		check := func(p policy, cost float64) {
			if got := p.over(windows, func() {}); got != (PolicyResult{p.name, cost, 0, row.windows}) {
				t.Errorf("row %d: got %+v, want %.2f in %d windows", i+1, got, cost, row.windows)
			}
		}
		check(greedy, row.greedy)
		check(uniform, row.uniform)
		if underRace() || i > 0 && os.Getenv("SNIPE_TEST_EVERYTHING") == "" { // a few seconds for each row
			continue
		}
		check(optimum, row.optimum)
		got := snipe.over(windows, func() {})
		t.Logf("row %d: %+v", i+1, got)
		if got.CostPercent > row.goal || got.Missed > 0 {
			t.Errorf("row %d: the goal is %.2f, and no miss", i+1, row.goal)
		}
	}
	for i, want := range [][]bidding.Decimal{{8900, 8998, 8818}, {8900, 8829, 8255}, {8900, 7759, 7597}, {8900, 8475, 8241}, {8340, 4254, 3750}} {
		w := windowsOf(t, sets["aws-v100"][i:i+1], firstRow)[0]
		for j, p := range []policy{greedy, uniform, optimum} {
			if got := p.play(w.model, w.available).cost; got != want[j] {
				t.Errorf("%s in %s: got %d, want %d", p.name, sets["aws-v100"][i].Name, got, want[j])
			}
		}
	}
}

// spells alternates between spot and none, for as many ticks as length says.
func spells(ticks int, available bool, length func(available bool) int) (window []bool) {
	for ; len(window) < ticks; available = !available {
		window = append(window, slices.Repeat([]bool{available}, min(max(length(available), 1), ticks))...)
	}
	return window[:ticks]
}

func randomModel(random *rand.Rand, size int) model {
	m := model{tick: time.Duration(1+random.IntN(1200)) * time.Second, work: 1 + random.IntN(size), changeover: random.IntN(2 + size/8), onDemand: 10}
	m.deadline, m.spot = m.work+m.changeover+random.IntN(size), bidding.Decimal(1+random.IntN(12))
	return m
}

func TestNoPolicyMissesOrBeatsTheOptimum(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 600 {
		m := randomModel(random, []int{2, 8, 60}[round%3])
		longest := 1 + random.IntN(m.deadline)
		window := spells(m.deadline, random.IntN(2) == 0, func(bool) int { return 1 + random.IntN(longest) })
		least := m.optimum(window).cost
		for _, p := range policies {
			if got := p.play(m, window); got.missed || got.cost < least {
				t.Fatalf("%s: %+v, with an optimum of %d, for %+v on %v", p.name, got, least, m, window)
			}
		}
	}
}

// The adversary writes the trace as the job goes: it lures with spot, and takes it away just as that has been paid for.
func TestAnAdversaryCannotMakeThePlannerMiss(t *testing.T) {
	random, lured := rand.New(rand.NewPCG(5, 6)), 0
	for range 200 {
		m, grace := randomModel(random, 40), random.IntN(3)
		planner := bidding.NewPlanner(slices.Repeat([]bidding.Spell{{Length: m.tick}, {Available: true, Length: 1000 * m.tick}}, 20))
		window, tick := make([]bool, m.deadline+1), 0
		got := m.replay(window[:m.deadline], func(s bidding.Situation) bidding.Move {
			move := planner.Decide(s)
			if move != s.On {
				s.OnFor = 0
			}
			tick++
			window[tick] = move == bidding.UseOnDemand || random.IntN(4) == 0
			if move == bidding.UseSpot {
				window[tick] = int(s.OnFor/m.tick)+2 < m.changeover+grace
				lured++
			}
			return move
		}, planner.Observe)
		if got.missed {
			t.Fatalf("missed with %+v on %v", m, window)
		}
	}
	if lured < 200 {
		t.Errorf("the planner was on spot for only %d ticks", lured)
	}
}

func TestTheOptimumIsTheCheapestOfAllSchedules(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 150 {
		m := randomModel(random, 4)
		window := spells(m.deadline, random.IntN(2) == 0, func(bool) int { return 1 + random.IntN(3) })
		least := bidding.Decimal(math.MaxInt64)
		for schedule := range int(math.Pow(3, float64(m.deadline))) {
			got := m.replay(window, func(bidding.Situation) bidding.Move {
				move := bidding.Move(schedule % 3)
				schedule /= 3
				return move
			}, nil)
			if !got.missed {
				least = min(least, got.cost)
			}
		}
		if got := m.optimum(window); got.cost != least {
			t.Fatalf("got %d, want %d, for %+v on %v", got.cost, least, m, window)
		}
	}
}

// The spells are log-normal, which is not what the planner believes.
func TestThePlannerClosesAQuarterOfTheGapOnMadeUpMarkets(t *testing.T) {
	if underRace() {
		t.Skip("slow, and the result is the same")
	}
	random := rand.New(rand.NewPCG(9, 10))
	var windows []window
	for range 100 {
		median := map[bool]float64{false: 3 + 20*random.Float64(), true: 3 + 30*random.Float64()}
		windows = append(windows, window{
			model{awsTick, 886, 1108, 4, 3, 10},
			spells(1108, random.IntN(2) == 0, func(up bool) int { return int(median[up] * math.Exp(1.5*random.NormFloat64())) }),
		})
	}
	usual, ours, least := uniform.over(windows, func() {}).CostPercent, snipe.over(windows, func() {}).CostPercent, optimum.over(windows, func() {}).CostPercent
	t.Logf("uniform %.2f, snipe %.2f, optimum %.2f", usual, ours, least)
	if usual-ours < (usual-least)/4 {
		t.Error("less than a quarter")
	}
}

func BenchmarkAllWindows(b *testing.B) {
	windows := windowsOf(b, publicTraces(b, "aws-v100"), firstRow)
	for _, p := range []policy{snipe, optimum} {
		b.Run(p.name, func(b *testing.B) {
			for b.Loop() {
				p.over(windows, func() {})
			}
		})
	}
}
