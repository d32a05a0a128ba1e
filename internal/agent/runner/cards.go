package runner

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/activity"
	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/agent/profile"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// On a shared server only CUDA_VISIBLE_DEVICES keeps a job to its cards, and scripts often set it themselves.

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// cards are those that the job has been given.
type cards struct {
	*attempt
	given []gpu.Card
	// devices is their CUDA_VISIBLE_DEVICES.
	devices string
}

// watchForOthers returns a watch that tells the user once if the job turns to a card that it was not given.
// It does not stop the job: the user may have agreed on that card with its holder.
func (c *cards) watchForOthers(job jobshell.Job) func(context.Context, *proc.Tree) {
	const maxPoll = 30 * time.Second
	leading := job.Command
	if len(leading) == 1 {
		leading = strings.Fields(strings.NewReplacer(`"`, "", `'`, "").Replace(leading[0]))
	}
	leading, _ = jobshell.SplitAssignments(leading)
	declared := profile.Parse(slices.Concat(job.Env, leading))[visibleDevices]

	return func(ctx context.Context, tree *proc.Tree) {
		others := c.notGiven(declared)
		for poll := time.Second; len(others) == 0; poll = min(poll*3/2, maxPoll) {
			if clock.Sleep(ctx, poll) != nil {
				return
			}
			others = c.otherCardsOf(ctx, tree.Processes())
		}
		c.alert(msg.OtherCardUsed.With("host", c.Hostname, "others", strings.Join(others, ","), "given", c.devices))
	}
}

// otherCardsOf returns the cards, beyond the job's own, that its processes name in their environment or hold memory on.
// Only the second shows a program that sets the variable for itself, as with os.environ.
func (c *cards) otherCardsOf(ctx context.Context, processes []proc.Process) (others []string) {
	pids := map[int]bool{}
	for _, p := range processes {
		pids[p.PID] = true
		others = append(others, c.notGiven(p.Getenv(visibleDevices))...)
	}
	// If the read fails, only the processes' variables are checked.
	reading, _ := c.Lab.Read(ctx, true)
	for _, card := range reading.Cards {
		for _, user := range card.Processes {
			if pids[user.PID] && !user.Graphics && len(c.given) > 0 && !c.wasGiven(card) {
				others = append(others, strconv.Itoa(card.Index))
			}
		}
	}
	slices.Sort(others)
	return slices.Compact(others)
}

// notGiven returns the cards in a value of CUDA_VISIBLE_DEVICES that are not the job's.
func (c *cards) notGiven(devices string) []string {
	return slices.DeleteFunc(gpu.ParseDevices(devices), func(name string) bool {
		return slices.Contains(strings.Split(c.devices, ","), name) || slices.ContainsFunc(c.given, func(card gpu.Card) bool { return card.IsCalled(name) })
	})
}

// verify checks the machine's cards, and takes them all.
func (c *cards) verify(ctx context.Context) error {
	all, fit, err := c.check(ctx)
	if len(fit) > 0 {
		c.take(all, fit)
	}
	return err
}

// check reads the machine's cards, and returns those that meet the need. A boot without a GPU has none.
func (c *cards) check(ctx context.Context) (all gpu.Reading, fit []gpu.Card, err error) {
	if c.spec.Rehearsal {
		return all, nil, nil
	}
	all, err = c.Lab.Read(ctx, false)
	if err != nil {
		return all, nil, err
	}
	fit, err = gpu.Verify(all.Cards, c.spec.Need)
	return all, fit, err
}

// take makes some of the machine's cards the job's.
func (c *cards) take(all gpu.Reading, given []gpu.Card) {
	for _, card := range given {
		if card.Slowed {
			c.events.Warn(msg.CardSlowed.With("index", card.Index))
		}
	}
	c.given, c.devices = given, gpu.Devices(given, all.Cards)
	c.events.Emit(&event.Verified{Reading: gpu.Reading{Source: all.Source, Cards: given}, Devices: c.devices})
}

// busy reports whether one of the job's cards is known to be working.
func (c *cards) busy(ctx context.Context) bool {
	reading, _ := c.Lab.Read(ctx, false) // a failed read has no cards
	return slices.ContainsFunc(reading.Cards, func(card gpu.Card) bool { return c.wasGiven(card) && activity.CardWorks(card, 0) })
}

func (c *cards) wasGiven(card gpu.Card) bool {
	return slices.ContainsFunc(c.given, func(given gpu.Card) bool { return given.Key() == card.Key() })
}

func (c *cards) count() int { return strings.Count(c.devices, ",") + 1 }

// watchForIdleness calls stop once the job's cards have all been idle for long enough. A load that is not known is not idle.
func (c *cards) watchForIdleness(ctx context.Context, stop context.CancelCauseFunc) {
	timeout := c.spec.Limits.IdleStop
	// The load figure covers under a second, so it is sampled often.
	for since := c.Now(); timeout > 0 && clock.Sleep(ctx, min(timeout/20, 5*time.Second)) == nil; {
		if !c.idle(ctx) {
			since = c.Now()
		} else if c.Now().Sub(since) >= timeout {
			stop(limitReached{msg.IdleLimit.With("duration", timeout)})
		}
	}
}

func (c *cards) idle(ctx context.Context) bool {
	// A failed read has no cards, so none counts as idle.
	reading, _ := c.Lab.Read(ctx, false)
	idle := 0
	for _, now := range reading.Cards {
		for _, card := range c.given {
			if now.Key() == card.Key() && now.LoadPercent != nil && *now.LoadPercent <= activity.IdleLoad {
				idle++
			}
		}
	}
	return idle > 0 && idle == len(c.given)
}

// describe returns what can be read of assigned cards. They are the scheduler's to vouch for.
func (c *cards) describe(ctx context.Context, devices string) gpu.Reading {
	// If the read fails, the job runs on cards that are not described.
	reading, _ := c.Lab.Read(ctx, false)
	names := strings.Split(devices, ",")
	// Where a job is confined to its cards, they are all that it sees, under new numbers.
	if len(reading.Cards) != len(names) {
		reading.Cards = slices.DeleteFunc(reading.Cards, func(card gpu.Card) bool {
			return !slices.Contains(names, strconv.Itoa(card.Index)) && !slices.Contains(names, card.UUID)
		})
	}
	for _, card := range reading.Cards {
		if card.Fault != "" && !card.IsSliced() {
			c.events.Warn(msg.AssignedCardFaulty.With("index", card.Index, "detail", card.Fault))
		}
	}
	return reading
}
