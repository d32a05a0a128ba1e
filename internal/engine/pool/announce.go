package pool

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/engine/pricehistory"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// announcer tells the user what a new run is going to do.
type announcer struct{ *supervisor }

// announce says what the run is going to do, and for how long.
func (a announcer) announce() {
	j := &a.run.Job
	if len(a.run.Pool.SharedAccounts) > 0 {
		a.log.Notice(msg.WaitingInQueues.With("run", a.run.Name, "gpus", j.Cards(), "accounts", a.run.Pool.SharedAccounts))
	}
	if j.Renews {
		a.log.Notice(msg.Renewing.With("run", a.run.Name, "instance", j.Instances))
		return
	}
	if j.Rehearses != nil {
		a.announceSetupTest()
		return
	}
	if j.Up != nil && j.Up.WithoutGPU {
		a.log.Notice(msg.UpWithoutGPU.With("name", a.run.Name))
		return
	}
	if j.Fetches != "" {
		a.log.Notice(msg.Fetching.With("run", a.run.Name, "path", cmp.Or(j.Output, j.InSweep.Name, "job.log"), "instance", j.Instances))
		return
	}
	for _, m := range a.accounts.All {
		a.announceMarket(m)
	}
	if currencies := a.accounts.Currencies(); len(currencies) > 1 {
		if _, ok := a.config.Rates().Convert(bidding.Money{Amount: bidding.One, Currency: currencies[0]}, currencies[1]); !ok {
			a.log.Notice(msg.PricesNotCompared.With("currencies", currencies))
		}
	}
	a.steering.announce()
	if j.MaxRetries > 0 && len(a.accounts.All) > 0 && !j.HasDeadline() {
		a.log.Notice(retriesLast(j.MaxRetries, hunt.Lasts(j.MaxRetries, a.accounts.All[0].Limiter.Spacing(), j.Eager)))
	}
	if a.bids() && j.Checkpoint == "" && j.HasWork() {
		a.log.Warn(msg.SpotStartsOver.With())
	}
	if until := scopeOf(a.session).Ends; !until.IsZero() {
		a.log.Notice(msg.HuntsUntil.With("until", until.In(j.Zone())))
	}
	if !j.StopAt.IsZero() {
		a.log.Notice(msg.EndsBy.With("time", j.StopAt.In(j.Zone())))
	}
	if a.hasRemotePlace() {
		a.announceEnding()
	}
}

// announceEnding says where the work will be, and whether this computer is needed for it.
func (a announcer) announceEnding() {
	if a.run.Job.Checkpoint != "" && a.run.Job.Store == "" {
		a.log.Notice(msg.CheckpointsStay.With())
	}
	if a.needsThisComputer() && !a.hasUnguardedMarket() { // otherwise the market's terms say more
		a.log.Notice(msg.StayAwake.With())
	}
}

func (a announcer) announceMarket(m *market.Market) {
	j := &a.run.Job
	switch {
	case len(a.run.Pool.SharedAccounts) > 0:
		a.log.Notice(msg.MarketJoinsLater.With("account", m.Name, "duration", j.RentAfter))
	case len(j.Instances) > 0:
		a.log.Notice(msg.WaitingForInstance.With("run", a.run.Name, "instances", j.Instances, "account", m.Name))
	default:
		a.log.Notice(msg.Hunting.With("run", a.run.Name, "gpus", j.Cards(), "models", m.Models, "account", m.Name))
	}
	limit, _ := a.accounts.Limit(m, true) // checked in preflight
	if now := limit.At(a.env.Now(), bidding.Money{}); !now.IsZero() {
		a.log.Notice(msg.LimitNow.With("limit", now))
	}
	if !j.HasDeadline() || j.BidsAt(m.Provider) {
		a.announceLearned(m, limit)
	}
	if j.BidsAt(m.Provider) {
		a.log.Notice(msg.BidsByTariff.With("account", m.Name, "name", cmp.Or(j.Tariff, "spot")))
	} else if j.Spot && !m.SpotFor(&a.run.Job.Request) {
		a.log.Notice(msg.NoSpotThere.With("account", m.Name))
	}
	a.announceTerms(m)
}

// bids reports whether the run may end up on a spot machine.
func (a announcer) bids() bool {
	return slices.ContainsFunc(a.accounts.All, func(m *market.Market) bool { return m.SpotFor(&a.run.Job.Request) })
}

func retriesLast(polls int, d time.Duration) *msg.Message {
	switch {
	case d < 90*time.Second:
		return msg.RetriesLastSeconds.With("looks", polls, "seconds", math.Round(d.Seconds()))
	case d < 15*time.Minute:
		return msg.RetriesLastMinutes.With("looks", polls, "minutes", math.Round(d.Minutes()))
	case d < 3*time.Hour:
		return msg.RetriesLastMinutes.With("looks", polls, "minutes", d.Round(5*time.Minute).Minutes())
	}
	return msg.RetriesLastHours.With("looks", polls, "hours", math.Round(d.Hours()))
}

// announceTerms says how a market differs from what the user may count on.
func (a announcer) announceTerms(m *market.Market) {
	traits := m.Traits()
	if traits.Blind && len(a.run.Job.Instances) == 0 {
		a.log.Notice(msg.BlindMarket.With("account", m.Name))
	}
	if m.StopErases(a.run.Job.Spot) {
		a.log.Notice(msg.StopErases.With("account", m.Name))
	}
	switch {
	case !m.StopsItself():
		a.log.Warn(msg.OnlyController.With("account", m.Name))
	case !m.HasTimer(a.run.Job.Spot) && (len(a.run.Job.Instances) > 0 || traits.BootScript == ""):
		a.log.Notice(msg.NoTimerThere.With("account", m.Name))
	}
}

func (a announcer) announceLearned(m *market.Market, limit bidding.Limit) {
	if a.run.Job.Tariff != job.Learned {
		return
	}
	if m.Traits().Blind {
		a.log.Warn(msg.NothingToLearn.With("account", m.Name))
		return
	}
	plan := a.accounts.PlanOn(m)
	for _, model := range m.Models {
		tariff := limit.ByModel[model]
		if tariff == nil {
			tariff = bidding.Learn(nil, plan)
		}
		a.log.Notice(pricehistory.Explain(tariff, plan, model, a.env.Now().In(a.run.Job.Zone())))
	}
}

func (a announcer) announceSetupTest() {
	for _, m := range a.accounts.All {
		if starter, ok := provider.As[provider.CPUStarter](m.Provider); ok {
			a.log.Notice(msg.Rehearsing.With("run", a.run.Name, "instance", a.run.Job.Instances, "price", starter.CPUPrice(), "duration", longestSetupTest))
		}
	}
}
