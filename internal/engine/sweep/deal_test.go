package sweep

import (
	"slices"
	"testing"
)

func TestTrialsAreDealtToWhereTheyBeginSoonest(t *testing.T) {
	for name, c := range map[string]struct {
		machines []load
		trials   int
		want     []int
	}{
		"evenly":                     {[]load{{slots: 1}, {slots: 1}}, 4, []int{2, 2}},
		"by cards":                   {[]load{{slots: 1}, {slots: 3}}, 8, []int{2, 6}},
		"to an idle machine":         {[]load{{slots: 1, running: 1, has: 1}, {slots: 1}}, 1, []int{0, 1}},
		"not to one that is queued":  {[]load{{slots: 1, queued: true, has: 1}, {slots: 1}}, 1, []int{0, 1}},
		"a tie leaves them in place": {[]load{{slots: 1, running: 1}, {slots: 1, running: 1, has: 1}}, 1, []int{0, 1}},
		"no machine":                 {nil, 3, []int{}},
	} {
		if got := quotas(c.machines, c.trials); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v", name, got)
		}
	}
}
