package allowance

import (
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// workingWeight is how much larger a machine's share is than what is kept back for one that is still being hunted.
// So the machines that are won can finish nearly all of the sweep with nobody watching, and the next can still be ordered at once.
const workingWeight = 8

// shareOfSweep counts all that the sweep has spent, also before its command was last given.
func (b Book) shareOfSweep(run *model.State, budget bidding.Money) (Offer, error) {
	others, err := b.Ledger.Sweeps().Runs(run.Job.InSweep.ID)
	if err != nil {
		return Offer{}, err
	}
	all, countable := b.Rates.Convert(budget, b.Currency)
	left, promised := all.Amount-b.Spent(run), bidding.Decimal(0)
	var working, hunting bidding.Decimal = 1, 0
	for _, other := range slices.DeleteFunc(others, func(other model.State) bool { return other.ID == run.ID }) {
		spent, ok := b.meter(&other).Spent(b.Currency)
		left, promised, countable = left-spent.Amount, promised+b.promised(&other), countable && ok
		switch {
		case other.Outcome != nil || other.Job.Trials == nil:
		case other.Pool.MayBill():
			working++
		case other.Live() == nil:
			hunting++
		}
	}
	if !countable {
		return Offer{}, msg.LimitNeedsRate.With("what", "--budget", "currency", b.Currency)
	}
	part := max(left, 0) / (workingWeight*working + hunting)
	share := workingWeight * part
	return Offer{Reason: msg.SweepShare.With("budget", all), Share: share, Left: max(min(share, left-promised-hunting*part), 0)}, nil
}
