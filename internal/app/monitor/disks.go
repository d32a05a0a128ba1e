package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/pool"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/provider"
)

const (
	listEvery = time.Hour
	// renewAhead leaves time for a weekend with the computer off, and for more tries, each renewAgain after the last.
	renewAhead = 5 * day
	renewAgain = 12 * time.Hour
	// When the daemon ends, a renewal has stopGrace to stop its instance, and then reportTimeout to say what may still bill.
	stopGrace     = 40 * time.Second
	reportTimeout = 10 * time.Second
)

// disk is a stopped instance that the market is going to wipe.
type disk struct {
	provider.Claim
	wiped time.Time
}

// String names it for people.
func (d disk) String() string {
	if d.Name == "" {
		return d.ID
	}
	return d.Name + " (" + d.ID + ")"
}

// key names a mark that holds until the instance is next switched on.
func (d disk) key(what any) string { return key("disk", d.ID, d.StoppedAt.Unix(), what) }

// checkDisks renews one instance. If none is due, it warns of those whose disks will soon be wiped.
// So an instance that is about to be renewed causes no warning. Only the market's listing confirms a renewal.
func (m *market) checkDisks(ctx context.Context) time.Duration {
	lasts, keep := m.Provider.Traits().DiskLasts, m.Config.KeepAlive
	if boots := provider.Has[provider.CPUStarter](m.Provider); keep.Any() && (!boots || lasts == 0) {
		m.ignored(m.Name, "keep_alive", msg.NeedsCPUBoot.With())
		keep = config.Selection{}
	}
	if lasts == 0 {
		return day
	}
	instances, ok := ask(ctx, m, m.Provider.Claims)
	if !ok {
		return checkEvery
	}
	for _, name := range keep.Names {
		if _, err := m.FindInstance(instances, name); msg.UnknownName.Is(err) {
			m.ignored(m.Name, "keep_alive", msg.UnknownName.With("flag", "keep_alive", "name", name, "account", m.Name, "near", msg.From(err).Fields["near"]))
		}
	}

	disks := disksOf(instances, lasts)
	for _, d := range disks {
		if !keep.Has(d.ID, d.Name) || d.wiped.Sub(m.Clock.Now()) > renewAhead || m.announcer.markedWithin(d.key("tried"), renewAgain) {
			continue
		}
		if m.renewalUnderWay() || m.renew(ctx, d, instances) {
			return time.Minute
		}
	}
	for _, d := range disks {
		m.warnOfWipe(d, keep.Has(d.ID, d.Name))
	}
	return listEvery
}

// disksOf returns the most urgent first.
func disksOf(instances []provider.Claim, lasts time.Duration) (disks []disk) {
	for _, instance := range instances {
		if instance.State.Off() && !instance.StoppedAt.IsZero() {
			disks = append(disks, disk{instance, instance.StoppedAt.Add(lasts).Local()})
		}
	}
	slices.SortFunc(disks, func(a, b disk) int { return a.wiped.Compare(b.wiped) })
	return disks
}

func (m *market) warnOfWipe(d disk, kept bool) {
	switch step, reached := stepOf(d.wiped.Sub(m.Clock.Now()), 3*day, day); {
	case reached && kept:
		m.announcer.once(m.Name, msg.WipeNearAnyway.With("instance", d, "time", d.wiped), d.key(step))
	case reached:
		m.announcer.once(m.Name, msg.WipeNear.With("instance", d, "time", d.wiped, "account", m.Name), d.key(step))
	}
}

// renewalUnderWay reports whether an earlier daemon's renewal is being finished. One that is stuck holds nothing up for long.
func (m *market) renewalUnderWay() bool {
	open, _ := m.env.Ledger.Recent(0) // on an error, the renewal's preflight checks this again
	return slices.ContainsFunc(open, func(state model.State) bool {
		return state.Job.Renews && slices.Contains(state.Pool.Markets, m.Name) && m.env.Now().Sub(state.Created).Abs() < listEvery
	})
}

// renew boots a stopped instance briefly, and reports whether it tried to. A renewal that has begun tells the chat itself how it ended.
func (m *market) renew(ctx context.Context, d disk, instances []provider.Claim) (tried bool) {
	var err error
	blocker := slices.IndexFunc(instances, func(c provider.Claim) bool { return c.WithoutGPU })
	tried = blocker < 0
	if !tried {
		err = msg.OneWithoutGPU.With("instance", disk{Claim: instances[blocker]})
	} else if ctx.Err() == nil {
		m.announcer.mark(d.key("tried")) // first, so that a daemon that keeps crashing does not keep paying
		err = m.drive(ctx, d.ID)
	}
	if ctx.Err() != nil {
		m.announcer.unmark(d.key("tried"))
	} else if err != nil && !msg.OnAgain.Is(err) {
		m.announcer.once(m.Name, msg.NotRenewed.With("instance", d, "time", d.wiped, "detail", err), d.key("failed"))
	}
	return tried
}

// drive runs a renewal. When ctx ends it is asked to leave, and first sees a boot through to its stop.
func (m *market) drive(ctx context.Context, instance string) error {
	driving, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	commands := make(chan engine.Command, 2)
	defer context.AfterFunc(ctx, func() {
		for _, timeout := range []time.Duration{stopGrace, reportTimeout} {
			commands <- engine.Leave
			_ = clock.Sleep(driving, timeout) // returns early once the run has ended
		}
		abandon()
	})()
	env := *m.env
	env.Commands, env.Confirm = commands, nil
	_, err := pool.Renew(driving, &env, m.options.Config().Path, m.Name, instance)
	return err
}
