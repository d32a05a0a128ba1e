package metric

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
)

func recordOf(series map[string][]float64) *Record {
	r := &Record{}
	for name, values := range series {
		for _, v := range values {
			r.Of(name, FromLog).Count(Value(v))
		}
	}
	return r
}

func TestAMonthOfReportsStaysSmallAndKeepsItsExtremes(t *testing.T) {
	const reports = 31 * 24 * 3600
	r := &Record{}
	s := r.Of("loss", FromLog)
	for step := 1; step <= reports; step++ {
		value := 2 + math.Sin(float64(step))
		if step == 1_234_567 {
			value = 0.5
		}
		s.Add(Point{Value(step), Value(value)})
	}
	points := s.Points()
	data, err := json.Marshal(r)
	if err != nil || len(data) > 16<<10 || len(points) < MaxPoints/2 || s.Reports != reports || !slices.Contains(points, Point{1_234_567, 0.5}) || points[len(points)-1].Step != reports {
		t.Errorf("%d bytes, %d points, %+v, %v", len(data), len(points), s.Stats, err)
	}
}

func TestAResumedJobsCurveReplacesWhatWasLost(t *testing.T) {
	first, second := &Record{}, &Record{Resumed: true}
	for step, v := range []Value{9, 8, 7, 1} {
		first.Of("loss", FromLog).Add(Point{Value(step), v})
	}
	for step, v := range []Value{6, 5} {
		second.Of("loss", FromLog).Add(Point{Value(step + 3), v})
	}
	first.Follow(second)
	if s := first.Find("Loss"); !slices.Equal(s.Points(), []Point{{0, 9}, {1, 8}, {2, 7}, {3, 6}, {4, 5}}) || s.Min.Value != 5 {
		t.Errorf("%v, the least %v", s.Points(), s.Min)
	}
}

func TestPrintedSettingsNeverCrowdAScoreOut(t *testing.T) {
	r := &Record{Wanted: "mine"}
	for i := range 500 {
		for range 2 {
			if s := r.Of("setting"+Value(i).Exact(), FromLog); s != nil {
				s.Count(1)
			}
		}
	}
	if r.Of("val_acc", FromLog) == nil || r.Of("mine", FromLog) == nil || len(r.Series) != MaxSeries {
		t.Errorf("%d series", len(r.Series))
	}
}

func TestDivergence(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for name, c := range map[string]struct {
		series   map[string][]float64
		diverged bool
	}{
		"NaN":                         {map[string][]float64{"train/loss": {2, nan}}, true},
		"infinite":                    {map[string][]float64{"loss": {2, inf}}, true},
		"0 beside a NaN gradient":     {map[string][]float64{"loss": {2, 0}, "grad_norm": {1, nan}}, true},
		"a fall to 0 that lasts":      {map[string][]float64{"loss": {2, 7, 0, 0}}, true},
		"one NaN that it got over":    {map[string][]float64{"loss": {2, nan, 1}}, false},
		"rounded down to 0":           {map[string][]float64{"loss": {0.01, 0.001, 0, 0}}, false},
		"the best so far, at first":   {map[string][]float64{"best_loss": {inf}}, false},
		"a part that is switched off": {map[string][]float64{"aux_loss": {1, 0, 0}}, false},
	} {
		record := recordOf(c.series)
		var again Record
		data, err := json.Marshal(record)
		if err != nil || json.Unmarshal(data, &again) != nil || (again.Summary().Diverged() != "") != c.diverged {
			t.Errorf("%s: %s, %v", name, data, err)
		}
	}
}

func TestADivergedRunRanksLastWhateverItsValue(t *testing.T) {
	goal := Goal{Metric: "loss"}
	standing := func(values ...float64) Standing {
		return goal.StandingOf(recordOf(map[string][]float64{"loss": values}).Summary())
	}
	ranked := []Standing{standing(3, 1, 2), standing(2), standing(), standing(5, 0, 0)}
	for i := range ranked[1:] {
		if goal.Rank(ranked[i], ranked[i+1]) >= 0 || goal.Rank(ranked[i+1], ranked[i]) <= 0 {
			t.Errorf("%d is not before the next", i)
		}
	}
}

func TestTheLikeliestGoalIsAHeldOutScore(t *testing.T) {
	summary := recordOf(map[string][]float64{"lr": {1, 2}, "loss": {1}, "val/acc": {1}}).Summary()
	if goal := (Goal{}).Or(summary); goal != (Goal{"val/acc", true}) {
		t.Error(goal)
	}
	for name, higher := range map[string]bool{"metrics/mAP50(B)": true, "eval_f1": true, "reward_loss": false, "top1_error": false, "ppl": false} {
		if HigherIsBetter(name) != higher {
			t.Error(name)
		}
	}
}
