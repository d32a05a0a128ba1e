package pool

import (
	"context"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// namesakes looks after the stopped machines of the earlier runs of a name, so that a schedule does not leave one behind each night.
// A run tries the latest of them first. If it has had to rent another, those that hold nothing unique are deleted.
type namesakes struct{ *session }

// stoppedMachine is one of those, with the last run of the name that had it.
type stoppedMachine struct {
	model.Machine
	run   *model.State
	lease *model.Lease
}

// stopped lists the machines, the latest first. Where the ledger cannot be read there are none, and so nothing is deleted.
func (n namesakes) stopped() (all []stoppedMachine) {
	if j := &n.run.Job; j.Name == "" || len(j.Instances) > 0 || j.Up != nil {
		return nil
	}
	runs, _ := n.env.Ledger.Named(n.run.Name)
	seen := map[string]bool{}
	for _, run := range runs {
		for _, l := range slices.Backward(run.Pool.Leases) {
			if run.ID == n.run.ID || run.Job.Up != nil || !l.Disposable() || seen[l.Instance] || run.Pool.Config != n.run.Pool.Config {
				continue
			}
			seen[l.Instance] = true
			if machine, _ := n.env.Ledger.Machine(l.Account, l.Instance); machine.State == model.MachineOff {
				all = append(all, stoppedMachine{machine, &run, l})
			}
		}
	}
	return all
}

// reusable returns the last lease on the latest machine that would do for this run, or nil. mayReuse has the last word.
func (n namesakes) reusable(mayReuse func(*model.Lease) bool) *model.Lease {
	for _, machine := range n.stopped() {
		l := machine.lease
		if sound := !l.Rejected && !l.Lost && !l.Erases; sound && n.run.Job.SameMachineAs(&machine.run.Job.Request) && mayReuse(l) {
			return l
		}
	}
	return nil
}

// retireReplaced deletes what this run's machine has replaced, and says what the latest of the others costs.
func (n namesakes) retireReplaced(ctx context.Context) {
	worked := n.run.LeaseOf(n.run.LastWorked())
	if worked == nil || !worked.Disposable() || n.run.StopRequested || n.run.Job.Trials != nil { // a sweep's machines stand beside each other
		return
	}
	toldOfOne := worked.Reused // a run that reused a machine has replaced none, and the user was told of the disk before
	for _, machine := range n.stopped() {
		switch {
		case machine.Instance == worked.Instance:
		case n.delete(ctx, machine):
			n.log.Notice(msg.ReplacedDeleted.With("instance", machine.Instance, "run", machine.run.ID))
		case !toldOfOne && ctx.Err() == nil:
			toldOfOne = true
			n.log.Warn(msg.ReplacedKept.With("instance", machine.Instance, "run", machine.run.ID, "disk", diskCost(machine.lease)))
		}
	}
}

func diskCost(l *model.Lease) *msg.Message {
	if l.Extra.IsZero() {
		return msg.NoDiskPrice.With()
	}
	return msg.DiskCostsMonthly.With("cost", l.Extra.Cost(1, 30*24*time.Hour))
}

// delete reports whether it has deleted the machine. It acts as the run that last had it, whose store is the one to ask.
func (n namesakes) delete(ctx context.Context, machine stoppedMachine) bool {
	if machine.lease.StartedAt.IsZero() { // its market gives no start times, so the user may have worked on it since without snipe knowing
		return false
	}
	earlier, leave, err := takeUp(ctx, quietly(n.env), machine.run.ID)
	if err != nil {
		return false
	}
	defer leave()
	d, m := disks{session: earlier.session}, earlier.accounts.Named(machine.Account)
	if ok, _ := d.mayDelete(ctx, machine.Instance, replaced); !ok || m == nil || !provider.Has[provider.Releaser](m.Provider) {
		return false
	}
	return d.deleteIfUntouched(ctx, m, machine.lease) == nil // if this fails, the next run of the name tries again
}
