package pool

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// A run may begin on a machine that is on already, without a request: as a guest on a named machine,
// or in the place of the run that holds one. It logs in while preflight checks the rest.

// warmStart is such a beginning, from preflight until the run has its lease.
type warmStart struct {
	holder *model.State
	// connection waits for the login, and returns nil if that has failed.
	connection func() *market.Warm
}

// dial begins to log in to the holder's machine.
func (s *supervisor) dial(ctx context.Context, holder *model.State) {
	dialled := make(chan *market.Warm, 1)
	accounts := *s.accounts // preflight may narrow the list meanwhile
	go func() { dialled <- accounts.Dial(ctx, holder) }()
	s.warm = &warmStart{holder, sync.OnceValue(func() *market.Warm { return <-dialled })}
}

// dropWarm gives up a warm start that has not been used.
func (s *supervisor) dropWarm() {
	if s.warm != nil && s.warm.connection() != nil {
		s.warm.connection().Close()
	}
	s.warm = nil
}

// findWarm begins a warm start, if the run may have one.
func (p preflight) findWarm(ctx context.Context) error {
	switch n := p.named; {
	case n != nil && !n.Lease.Rented():
		return p.pinTo(n.Lease)
	case n != nil && n.Holder != nil:
		p.dial(ctx, n.Holder)
	case n == nil && p.mayTakeOver():
		open, _ := p.env.Ledger.Recent(0) // if the ledger cannot be read, the run rents a machine
		if at := slices.IndexFunc(open, p.wouldDo); at >= 0 {
			p.dial(ctx, &open[at])
		}
	}
	return nil
}

// pinTo keeps the run to the server of a named machine.
func (p preflight) pinTo(l *model.Lease) error {
	place := p.places.Of(l)
	if place == nil {
		return msg.ServerGone.With("name", p.named.Name, "host", l.Instance, "account", l.Account)
	}
	p.run.Pool.Pinned, p.places.All = &model.Pin{Account: place.Account, Host: place.Host}, []*queue.Place{place}
	return nil
}

// mayTakeOver reports whether the run is one that a person has started, for a job that any matching machine would serve.
func (p preflight) mayTakeOver() bool {
	j := &p.run.Job
	return j.HasWork() && j.Up == nil && len(j.Instances) == 0 && j.Firing.Schedule == "" && !j.Spot && !j.HasDeadline() && !j.Sweep.HasParams()
}

// wouldDo reports whether another run of the same project is holding a machine that this one would rent.
func (p preflight) wouldDo(other model.State) bool {
	j, l := &p.run.Job, other.Live()
	if l == nil || l.State != model.Idle || l.HoldUntil.IsZero() || !l.Disposable() || !l.MayStop() || other.StopRequested || other.Job.Up != nil {
		return false
	}
	sameProject := cmp.Or(j.Workdir, j.Cwd) == cmp.Or(other.Job.Workdir, other.Job.Cwd) && p.run.Pool.Config == other.Pool.Config
	return sameProject && j.SameMachineAs(&other.Job.Request) && p.accounts.Named(l.Account) != nil && p.accounts.Affords(l)
}

// settleWarm waits for the login, and reports whether the run can begin on the machine that is already on. sameDisk is as in [lineage].
func (p preflight) settleWarm(ctx context.Context, sameDisk *model.Lease) (bool, error) {
	if p.warm == nil {
		return false, nil
	}
	j, held := &p.run.Job, p.warm.holder.Live()
	hasCheckpoints := sameDisk == nil || sameDisk.Instance == held.Instance
	inRegion := len(j.Regions) == 0 || slices.Equal(j.Regions, p.warm.holder.Job.Regions) || slices.Contains(j.Regions, held.Region)
	if p.warm.connection() != nil && hasCheckpoints && inRegion && p.accounts.Named(held.Account) != nil && !p.cardsAreAtWork(ctx) {
		p.followIntoFolder(p.warm.holder)
		return true, nil
	}
	reached := p.warm.connection() != nil
	p.dropWarm()
	if p.named == nil || reached {
		return false, nil
	}
	return p.dialAgain(ctx)
}

// cardsAreAtWork reports whether a machine that the run would take over may be running something else of the user's.
func (p preflight) cardsAreAtWork(ctx context.Context) bool {
	if p.named != nil {
		return false
	}
	report, err := p.warm.connection().Client.Report(ctx)
	atWork := func(use protocol.Use) bool { return use.Kind == protocol.UseGPU }
	return err != nil || report == nil || slices.ContainsFunc(report.Uses, atWork)
}

// dialAgain asks the market about a named machine that does not answer, and tries the login that it gives.
func (p preflight) dialAgain(ctx context.Context) (bool, error) {
	n, err := p.named.refresh(ctx, p.env)
	if err != nil || n.Holder == nil {
		return false, err
	}
	p.dial(ctx, n.Holder)
	if p.warm.connection() == nil {
		return false, msg.MachineUnreachable.With("name", n.Name, "detail", msg.NoAnswerOverSSH.With())
	}
	return true, nil
}

// followIntoFolder has a run without a name use the folder of the one that it replaces, where its files are already.
// One that has checkpoints is left alone.
func (p preflight) followIntoFolder(holder *model.State) {
	j := &p.run.Job
	if p.named == nil && j.Name == "" && holder.Job.Name == "" && !holder.HasSaved() {
		j.Folder = cmp.Or(holder.Job.Folder, holder.Name)
	}
}

// startWarm is the step that opens the lease.
func (s *supervisor) startWarm(ctx context.Context) error {
	warm, orders, j := s.warm.connection(), s.hunter.Orders(), &s.run.Job
	if j.Machine != "" {
		orders.Join(warm, &event.Notice{Message: msg.OnMachine.With("run", s.run.Name, "name", j.Machine)})
	} else if taken, err := orders.TakeOver(ctx, warm); !taken {
		s.dropWarm()
		if err == nil {
			announcer{s}.announce()
		}
		return err
	}
	s.warm = nil
	s.rented().adopt(warm)
	return nil
}

// aimAtNamed makes a job one for the named machine.
func aimAtNamed(j *job.Job, n *Named) error {
	if !n.Exists() {
		return msg.MachineIsOff.With("name", n.Name)
	}
	if err := n.contradiction(&j.Request); err != nil {
		return err
	}
	l, asked := n.Lease, n.Request()
	j.On = []string{l.Account}
	if !l.Rented() {
		j.GPUs, j.MinVRAM = cmp.Or(j.GPUs, asked.GPUs), cmp.Or(j.MinVRAM, asked.MinVRAM)
		if len(j.Types) == 0 {
			j.Types = asked.Types
		}
		return nil
	}
	cards := j.GPUs
	j.AimAt(l.Instance)
	j.GPUs, j.Spot, j.Then, j.Tariff = cards, false, "", ""
	return nil
}
