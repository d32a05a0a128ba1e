package market

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/ratelimit"
	"github.com/gpu-snipe/snipe/internal/engine/step"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// Watch reads the state of a leased instance, and notes it in the lease. It changes nothing on the market.
type Watch struct {
	Lease  *model.Lease
	Market *Market

	as *Accounts
	// pool is the id of the lease's pool.
	pool string
	list func(context.Context) ([]provider.Claim, error)
	// login is nil until the market has been asked in this process. observedAt is monotonic.
	login      *provider.Login
	observedAt time.Time
}

// Watch returns a watch on one of the pool's leases.
func (as *Accounts) Watch(l *model.Lease) *Watch {
	m := as.Named(l.Account)
	list := func(ctx context.Context) ([]provider.Claim, error) {
		instances, err := m.Provider.Claims(ctx)
		m.Clock.Note(instances)
		return instances, err
	}
	return &Watch{Lease: l, Market: m, as: as, pool: as.Pool.ID, list: list}
}

// WatchOf returns a watch on the machine that another run holds. What it notes is not saved.
func (as *Accounts) WatchOf(holder *model.State) *Watch {
	w := as.Watch(new(*holder.Live()))
	w.pool = holder.Pool.ID
	return w
}

// ErrNotRunning is a machine that the market shows as neither running nor off.
var ErrNotRunning = errors.New("the market does not show the machine as running")

// Observe asks the market about the machine, and takes its login from the answer. It returns a [step.MachineOff] if it is off or gone.
func (w *Watch) Observe(ctx context.Context) error {
	const missesNeeded = 2 // one listing without it is not proof
	rank := ratelimit.Poll
	if w.login == nil && !w.as.Env.IsReadOnly() {
		rank = ratelimit.Paid
	}
	for misses := 1; ; misses++ {
		w.observedAt = time.Now()
		instances, err := w.list(ratelimit.For(ctx, rank))
		if err != nil {
			return err
		}
		instance, listed := findInstance(instances, w.Lease.Instance)
		if listed && IsOn(instance) {
			return w.note(instance)
		}
		if listed || misses == missesNeeded {
			return step.MachineOff{Instance: instance}
		}
		if err := clock.Sleep(ctx, w.Market.PollInterval()); err != nil {
			return err
		}
	}
}

func (w *Watch) note(instance provider.Claim) error {
	l := w.Lease
	rebooted := Rebooted(l, instance, w.as.Env.Now())
	if instance.State != provider.Running {
		if l.Erases && l.SSH != "" && instance.Login.Port != 0 { // keep the login, since this is the last chance to read a disk that a stop erases
			w.login = &instance.Login
		}
		l.Rebooted = rebooted
		return ErrNotRunning
	}
	if rebooted && !l.Rebooted {
		w.expectNewHostKey()
	}
	w.useLogin(instance.Login)
	l.Rebooted = rebooted
	l.OffSince, l.AtMost = time.Time{}, false
	if l.Wakes {
		l.SSH = w.Market.commandLine(instance.Login)
	}
	return nil
}

// Rebooted reports whether a lease's machine has been started again since snipe saw it come up.
func Rebooted(l *model.Lease, instance provider.Claim, now time.Time) bool {
	if l.Erases { // it cannot be off and on again, so a restart leaves it the same rental
		return false
	}
	if l.Rebooted || l.Wakes || l.Spot() { // for a machine that wakes or is held by a bid, only its agent can tell
		return l.Rebooted
	}
	// Several signs of a reboot are checked, because each may be missing: the port need not change, and the start time may not be listed.
	startedAgain := !instance.State.Off() && !l.StartedAt.IsZero() && instance.StartedAt.After(l.StartedAt)
	otherMode := instance.WithoutGPU != (l.GPUs == 0)
	otherLogin := !strings.HasPrefix(l.SSH+" ", remote.CommandPrefix(instance.Login)+" ")
	// This computer's clock may be ahead, so it is not believed against a market that shows the same start and the timer still set.
	sameBoot := !l.StartedAt.IsZero() && instance.StartedAt.Equal(l.StartedAt) && !instance.StopsAt.IsZero()
	ownTimerStands := instance.StopsAt.Sub(l.Timer.Until).Abs() <= time.Minute
	timerHasRun := !l.Used && !sameBoot && !ownTimerStands && !l.Timer.Until.IsZero() && now.After(l.Timer.Until.Add(2*time.Minute))
	looksDifferent := l.SSH != "" && (otherMode || otherLogin)
	return startedAgain || instance.State == provider.Running && (looksDifferent || timerHasRun)
}

// expectNewHostKey is for a new boot.
func (w *Watch) expectNewHostKey() {
	if w.Market.Traits().Ephemeral {
		w.as.Log.CheckWrite(w.as.Env.Ledger.HostKeys().Forget(w.Lease.Account, w.Lease.Instance))
	}
}

// MarkOff notes since when the machine has been off, by the best evidence there is.
// lastAlive is the latest that it can have been on by its own clock, or zero. attached is set if this process saw it go.
func (w *Watch) MarkOff(instance provider.Claim, lastAlive time.Time, attached bool) {
	l, now := w.Lease, w.as.Env.Now()
	if l.Off() {
		return
	}
	l.OffSince, l.AtMost = now, !attached
	if first := w.as.Meter().Of(l).First(); first.Reason != nil && first.Left < 0 && l.SelfStopping {
		l.OffSince = now.Add(first.Left) // the agent will have stopped the machine at the limit
	}
	for _, at := range []time.Time{lastAlive, instance.StoppedAt} {
		if at := w.Market.Clock.Local(at); at.After(l.Began) && at.Before(now) {
			l.OffSince, l.AtMost = at, false
		}
	}
}

// Lingers reports whether a machine that was found off may still bill. Where nothing but deleting is known to end a bill, one that has failed does.
func (w *Watch) Lingers(instance provider.Claim) bool {
	return w.Market.Traits().StopErases && instance.State == provider.Failed
}

// MayWake reports whether a machine that was found off may come on again by itself.
func (w *Watch) MayWake(instance provider.Claim) bool {
	return w.Market.Traits().Wakes && instance.ID != ""
}

// NoteFoundOff records what has become of a machine that went off by another hand, and needs no stop.
func (w *Watch) NoteFoundOff(instance provider.Claim) {
	l := w.Lease
	l.Delete, l.LeftOn = l.Erases && !instance.State.Off(), l.Rebooted
	l.Timer.MayBeSet = l.Timer.MayBeSet && instance.ID != ""
}

// Close closes the lease of a machine that is confirmed stopped, and speaks of what the user still has to think about.
// stopped is when it went off, or zero. wantedAgain is set if the pool is going to wait for this same machine.
func (w *Watch) Close(instance provider.Claim, stopped time.Time, wantedAgain bool) {
	l, log, run := w.Lease, w.as.Log, w.as.Pool.ID
	l.Ended = w.as.Env.Now()
	if stopped.After(l.Began) && stopped.Before(l.Ended) {
		l.Ended = stopped
	}
	if l.Delete {
		log.CheckWrite(w.as.Env.Ledger.HostKeys().Forget(l.Account, l.Instance))
	}
	e := log.Stamp(lease.Stopped(l))
	log.MoveLease(model.Closed)
	log.Commit(e)

	if instance.ID == "" {
		return
	}
	if l.Ownership == model.Cloned && !l.Clone.Adopted {
		log.Warn(msg.CloneUnused.With("clone", l.Instance, "instance", l.Clone.Of, "disk", diskTerms(l), "run", run))
	}
	if l.Delete || !l.Disposable() {
		return
	}
	if l.Lost && !wantedAgain {
		log.Warn(msg.LostKept.With("instance", l.Instance, "run", run))
	}
	if bill := protocol.DiskBill(l.Instance, run, instance.DiskPrice.Or(l.Extra)); bill != nil {
		log.Emit(&event.Billing{Instance: l.Instance, Intended: true, Reason: bill})
	}
}
