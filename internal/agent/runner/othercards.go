package runner

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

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

// cardWatch returns a watch that tells the user once if the job turns to a card that it was not given.
// It does not stop the job: the user may have agreed on that card with its holder.
func (a *agent) cardWatch(job jobshell.Job) func(context.Context, *proc.Tree) {
	const maxPoll = 30 * time.Second
	leading := job.Command
	if len(leading) == 1 {
		leading = strings.Fields(strings.NewReplacer(`"`, "", `'`, "").Replace(leading[0]))
	}
	leading, _ = jobshell.SplitAssignments(leading)
	declared := profile.Parse(slices.Concat(job.Env, leading))[visibleDevices]

	return func(ctx context.Context, tree *proc.Tree) {
		others := a.notGiven(declared)
		for poll := time.Second; len(others) == 0; poll = min(poll*3/2, maxPoll) {
			if clock.Sleep(ctx, poll) != nil {
				return
			}
			others = a.otherCardsOf(ctx, tree.Processes())
		}
		a.alert(msg.OtherCardUsed.With("host", a.Hostname, "others", strings.Join(others, ","), "given", a.devices))
	}
}

// otherCardsOf returns the cards, beyond the job's own, that its processes name in their environment or hold memory on.
// Only the second shows a program that sets the variable for itself, as with os.environ.
func (a *agent) otherCardsOf(ctx context.Context, processes []proc.Process) (others []string) {
	pids := map[int]bool{}
	for _, p := range processes {
		pids[p.PID] = true
		others = append(others, a.notGiven(p.Getenv(visibleDevices))...)
	}
	reading, _ := a.Lab.Read(ctx, true) // then the environment has to do
	for _, card := range reading.Cards {
		for _, user := range card.Processes {
			if pids[user.PID] && len(a.cards) > 0 && !a.wasGiven(card) {
				others = append(others, strconv.Itoa(card.Index))
			}
		}
	}
	slices.Sort(others)
	return slices.Compact(others)
}

// notGiven returns the cards in a value of CUDA_VISIBLE_DEVICES that are not the job's.
// A card is named by its index or by the start of its UUID. CUDA stops reading at anything else, such as -1.
func (a *agent) notGiven(devices string) (others []string) {
	given := strings.Split(a.devices, ",")
	for _, card := range a.cards {
		given = append(given, card.UUID, strconv.Itoa(card.Index))
	}
	for name := range strings.SplitSeq(devices, ",") {
		name = strings.TrimSpace(name)
		_, err := strconv.ParseUint(name, 10, 16)
		isUUID := strings.HasPrefix(name, "GPU-")
		if err != nil && !isUUID {
			break
		}
		if !slices.ContainsFunc(given, func(own string) bool { return own == name || isUUID && strings.HasPrefix(own, name) }) {
			others = append(others, name)
		}
	}
	return others
}

func (a *agent) verify(ctx context.Context) error {
	if a.spec.Rehearsal {
		return nil
	}
	reading, err := a.Lab.Read(ctx, false)
	if err != nil {
		return err
	}
	if a.cards, err = gpu.Verify(reading.Cards, a.spec.Need); err != nil {
		return err
	}
	for _, card := range a.cards {
		if card.Slowed {
			a.events.Warn(msg.CardSlowed.With("index", card.Index))
		}
	}
	a.devices = gpu.Devices(a.cards, reading.Cards)
	a.events.Emit(&event.Verified{Reading: gpu.Reading{Source: reading.Source, Cards: a.cards}, Devices: a.devices})
	return nil
}
