package job

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// DefaultChangeover stands for a new machine's start and the work lost with the old one, until a run has measured them.
const DefaultChangeover = 10 * time.Minute

const dateAndTime = "2006-01-02 15:04"

// HasDeadline reports whether the job chooses between spot and on-demand as it goes.
func (r *Request) HasDeadline() bool { return r.Deadline != "" }

// DueAfter returns the instant that --deadline means for a run that is asked for then, or zero if the job has none.
func (r *Request) DueAfter(start time.Time) time.Time {
	if span, err := units.Duration(r.Deadline); err == nil {
		return start.Add(span)
	}
	if wall, err := time.Parse(dateAndTime, r.Deadline); err == nil {
		return clock.When(wall, r.Zone())
	}
	if instant, err := time.Parse(time.RFC3339, r.Deadline); err == nil {
		return instant
	}
	return r.nextTimeOfDay(r.Deadline, start)
}

func parseDeadline(text string) (string, error) {
	if _, err := parseInterval(text); err == nil {
		return text, nil
	}
	if _, err := time.Parse(time.RFC3339, text); err == nil {
		return text, nil
	}
	if at, err := parseTimeOfDay(text); err == nil {
		return at, nil
	}
	if wall, err := time.Parse(dateAndTime, strings.NewReplacer("T", " ", "：", ":").Replace(text)); err == nil {
		return wall.Format(dateAndTime), nil
	}
	return "", msg.WantDeadline.With()
}

// resolveDeadline checks the flags that go with a deadline. Such a job bids where it can.
func (j *Job) resolveDeadline() error {
	switch {
	case !j.HasDeadline() && j.Work > 0 && j.Tariff != Learned:
		return msg.FlagNeeds.With("flag", "--work", "need", "--deadline / --tariff learned")
	case !j.HasDeadline() && j.Changeover > 0:
		return msg.FlagNeeds.With("flag", "--changeover", "need", "--deadline")
	case !j.HasDeadline():
		return nil
	case j.Work == 0:
		return msg.FlagNeeds.With("flag", "--deadline", "need", "--work")
	case len(j.Instances) > 0:
		return msg.FlagsClash.With("a", "--deadline", "b", "--instance")
	case j.Checkpoint == "" || j.Store == "":
		return msg.DeadlineNeedsStore.With()
	}
	j.Spot = true
	return nil
}

// FirstChangeover is the changeover before any has been measured.
func (r *Request) FirstChangeover() time.Duration { return cmp.Or(r.Changeover, DefaultChangeover) }

// OnDemand returns the request as it rents at fixed prices. A tariff of fixed amounts still limits it.
// A tariff that follows the market's price applies only to bids, and is dropped.
func (r *Request) OnDemand() Request {
	fixed := r.Clone()
	fixed.Spot = false
	relative := func(rule bidding.Rule) bool { return rule.Base.IsZero() }
	if tariff, err := LoadTariff(r.Tariff); r.Tariff == Learned || err == nil && slices.ContainsFunc(tariff.Rules(), relative) {
		fixed.Tariff = ""
	}
	return fixed
}

// interval is --every, which may be auto.
type interval struct{ *Job }

func (interval) Kind() Kind { return Single }

func (i interval) String() string {
	if i.AutoEvery {
		return "auto"
	}
	return msg.Format(i.Every)
}

func (i interval) Set(text string) error {
	i.AutoEvery = strings.EqualFold(strings.TrimSpace(text), "auto")
	if i.AutoEvery {
		return nil
	}
	return value(&i.Every, parseInterval).Set(text)
}
