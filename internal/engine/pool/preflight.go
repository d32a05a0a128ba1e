package pool

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// preflight checks all that can be checked before waiting.
type preflight struct {
	*supervisor
	opening
}

// check does first what costs no request. The agent is readied in the background for as long as ctx lasts.
func (p preflight) check(ctx context.Context) error {
	if err := p.findWarm(ctx); err != nil {
		return err
	}
	if err := cmp.Or(p.checkPredecessor(), p.checkDeadline(), p.checkMoney(), p.checkKeeping(), p.checkOnVolume(), p.checkUploads(), p.work.Results.CheckLanding()); err != nil {
		return err
	}
	if p.hasRemotePlace() {
		warning, err := p.env.PrepareAgent(ctx)
		if err != nil {
			return err
		} else if warning != nil {
			p.warnOnce(warning)
		}
	}
	return p.interruptible(ctx, p.checkWithRequests)
}

// checkWithRequests asks the markets last, so that what this computer or the store can refuse does not wait for the rate limit.
func (p preflight) checkWithRequests(ctx context.Context) error {
	lineage := &lineage{session: p.session}
	for _, check := range []stepFunc{p.checkCheapMode, p.checkDisks, p.checkGuarding, p.checkInstancesLocally, p.checkSharedLimits, p.work.Store.Probe, lineage.check} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	began := p.env.Now()
	if err := p.checkWhereItBegins(ctx, lineage); err != nil {
		return err
	}
	spent := max(p.env.Now().Sub(began), 0)
	// --timeout counts the time spent on the markets, and not that spent on logins to servers or on sending data.
	defer func() { p.run.Created = p.env.Now().Add(-spent) }()
	if err := p.places.ValidateAny(ctx, len(p.accounts.All) > 0); err != nil || p.dryRun {
		return err
	}
	return p.work.Uploads.StageData(ctx, p.env.KeepAwake)
}

// checkWhereItBegins asks the markets, unless the run has a warm start.
func (p preflight) checkWhereItBegins(ctx context.Context, lineage *lineage) error {
	warm, err := p.settleWarm(ctx, lineage.sameDisk)
	switch {
	case err != nil || warm:
		return err
	case p.isGuest():
		return cmp.Or[error](lineage.checkSameDisk(), msg.MachineIsOff.With("name", p.named.Name))
	}
	if err := p.checkMarkets(ctx, lineage.sameDisk); err != nil {
		return err
	}
	if p.run.Job.Up == nil {
		p.hunter.Preferred = namesakes{p.session}.reusable(func(*model.Lease) bool { return true })
	}
	return lineage.checkSameDisk()
}

// checkInstancesLocally is not for a named machine that is on, which is meant to have several runs.
func (p preflight) checkInstancesLocally(ctx context.Context) error {
	if p.isGuest() || p.warm != nil {
		return nil
	}
	return p.accounts.CheckInstancesLocally(ctx)
}

// checkCheapMode leaves out the markets that cannot start a machine without a GPU, if that is wanted.
func (p preflight) checkCheapMode(ctx context.Context) error {
	if !p.cheapMode {
		return nil
	}
	return p.accounts.KeepThoseThatPass(ctx, func(_ context.Context, m *market.Market) error {
		if !provider.Has[provider.CPUStarter](m.Provider) {
			return msg.Unsupported.With("account", m.Name, "flag", "--no-gpu")
		}
		return nil
	})
}

// checkMarkets makes preflight's requests, within --timeout. sameDisk is as in [market.Preflight].
func (p preflight) checkMarkets(ctx context.Context, sameDisk *model.Lease) error {
	if len(p.accounts.All) == 0 {
		return nil
	}
	j := &p.run.Job
	if j.Timeout > 0 && !j.HasDeadline() && !p.dryRun {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, j.Timeout)
		defer cancel()
	}
	err := p.checkFunds(ctx)
	if err == nil {
		err = p.hunter.Open(ctx, &market.Preflight{DryRun: p.dryRun, Rehearse: j.Rehearse, UploadBytes: p.work.Uploads.Bytes, SameDisk: sameDisk})
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return msg.OutOfTime.With("looks", 0)
	}
	return err
}

func (p preflight) checkUploads() error {
	var sharedDirs []string
	for _, m := range p.accounts.All {
		sharedDirs = append(sharedDirs, m.Traits().SharedDir)
	}
	return p.work.Uploads.Check(!p.hasRemotePlace(), sharedDirs)
}

// checkPlaces refuses what the chosen accounts cannot do.
func checkPlaces(j *job.Job, places account.Places) error {
	rents, clusters := len(places.Markets) > 0, 0
	for _, shared := range places.SharedAccounts {
		if shared.IsCluster() {
			clusters++
		}
	}
	switch {
	case rents && len(j.Types)+len(j.Instances) == 0 && j.MinVRAM == 0:
		return msg.NothingAsked.With()
	case !rents && len(j.Instances) > 0:
		return msg.FlagNeeds.With("flag", "--instance", "need", "--on MARKET")
	case j.Rehearse && len(j.Instances) == 0:
		return msg.RehearsalNeedsInstance.With()
	case rents && j.Container != "":
		return msg.Unsupported.With("account", places.Markets[0], "flag", "--container")
	case j.Batch.Nodes > 1 && (rents || clusters < len(places.SharedAccounts)):
		return msg.FlagNeeds.With("flag", "--nodes", "need", "--on CLUSTER")
	case clusters > 0 && j.MinVRAM > 0: // a scheduler hands out cards by name
		return msg.FlagsClash.With("a", "--min-vram", "b", "--on CLUSTER")
	case clusters > 0 && !j.HasWork():
		return msg.FlagNeeds.With("flag", "--on CLUSTER", "need", "-- COMMAND")
	}
	return nil
}

// checkDeadline refuses a deadline that can never be met.
func (p preflight) checkDeadline() error {
	j := &p.run.Job
	if !j.HasDeadline() {
		return nil
	}
	_, err := p.work.Store.Config()
	switch left := j.DueAt.Sub(p.env.Now()); {
	case err != nil:
		return err
	case len(p.run.Pool.SharedAccounts) > 0:
		return msg.Unsupported.With("account", p.run.Pool.SharedAccounts[0], "flag", "--deadline")
	case slices.ContainsFunc(p.accounts.All, func(m *market.Market) bool { return !p.work.Store.Outlives(m.Traits().SharedDir) }):
		return msg.DeadlineNeedsStore.With()
	case j.Work+j.FirstChangeover() > left:
		return msg.DeadlineTooSoon.With("time", p.steering.dueAt(), "left", max(left, 0), "work", j.Work, "changeover", j.FirstChangeover())
	}
	return nil
}

// checkMoney refuses amounts that cannot be compared with every market's prices.
func (p preflight) checkMoney() error {
	currencies := p.accounts.Currencies()
	for _, given := range []struct {
		flag   string
		amount bidding.Money
	}{{"--max-price", p.run.Job.MaxPrice}, {"--budget", p.run.Job.Budget}} {
		if !given.amount.IsZero() && given.amount.Currency == "" && len(currencies) > 1 {
			return msg.WhichCurrency.With("flag", given.flag, "currencies", currencies)
		}
	}
	if err := p.accounts.Meter().CheckAffordable(model.Rental{}); err != nil && len(p.places.All) == 0 {
		return err
	}
	for _, m := range p.accounts.All {
		if _, err := p.accounts.Limit(m, true); err != nil {
			return err
		}
		if _, ok := p.config.Rates().Convert(p.run.Job.Budget, m.Traits().Currency); !ok {
			return msg.WrongCurrency.With("flag", "--budget", "given", p.run.Job.Budget.Currency, "currency", m.Traits().Currency)
		}
	}
	return nil
}

// checkKeeping refuses a run that would see its only checkpoint go with the machine.
func (p preflight) checkKeeping() error {
	_, err := p.work.Store.Config()
	if err != nil {
		return err
	}
	for _, m := range p.accounts.All {
		erases := m.StopErases(p.run.Job.Spot)
		releases := erases || provider.Has[provider.Releaser](m.Provider)
		switch atRisk := p.run.Job.Checkpoint != "" && !p.work.Store.Outlives(m.Traits().SharedDir); {
		case p.run.Job.Then == job.Release && !releases:
			return msg.Unsupported.With("account", m.Name, "flag", "--then release")
		case atRisk && m.SpotFor(&p.run.Job.Request):
			return msg.SpotNeedsStore.With()
		case atRisk && erases:
			return msg.ErasingNeedsStore.With("account", m.Name)
		case atRisk && p.run.Job.Then == job.Release:
			return msg.ReleaseNeedsStore.With()
		}
	}
	return nil
}

// checkOnVolume refuses a path that may lie outside the one folder that outlives a stop. The user knows where an own instance has that.
func (p preflight) checkOnVolume() error {
	at := slices.IndexFunc(p.accounts.All, func(m *market.Market) bool { return m.Traits().Ephemeral })
	if at < 0 || len(p.run.Job.Instances) > 0 {
		return nil
	}
	paths := []string{p.run.Job.RemoteDir, p.run.Job.Output, p.run.Job.Checkpoint}
	if store, _ := p.work.Store.Config(); store != nil && store.Dir() != "" {
		paths = append(paths, store.Dir())
	}
	for _, given := range paths {
		if first, _, _ := strings.Cut(path.Clean(given), "/"); first == "" || first == "~" || first == ".." {
			return msg.OffVolume.With("account", p.accounts.All[at].Name, "path", given)
		}
	}
	return nil
}

// checkDisks leaves out the markets whose machines would have too small a disk for what is sent.
func (p preflight) checkDisks(ctx context.Context) error {
	if len(p.run.Job.Instances) > 0 { // each has its own, which checkInstance sees
		return nil
	}
	return p.accounts.KeepThoseThatPass(ctx, func(_ context.Context, m *market.Market) error {
		disk := max(cmp.Or(p.run.Job.Disk, m.Traits().DiskBytes), m.Traits().MinDiskBytes)
		if disk == 0 || p.work.Uploads.Bytes < disk {
			return nil
		}
		const headroomGiB = 20
		return msg.TooLargeForDisk.With("size", event.Bytes(p.work.Uploads.Bytes), "account", m.Name, "disk", event.Bytes(disk), "enough", p.work.Uploads.Bytes>>30+headroomGiB)
	})
}

// checkGuarding asks for consent to a flag that relies on the machine ending its own bill, on a market where it cannot.
func (p preflight) checkGuarding(ctx context.Context) error {
	for _, m := range p.accounts.All {
		j := &p.run.Job
		flag, untimed := "", !m.HasTimer(j.Spot)
		for name, counts := range map[string]bool{
			"--detach": j.Detach, "--idle-stop": j.IdleStop > 0,
			"--budget": untimed && !j.Budget.IsZero(), "--max-time": untimed && j.MaxTime > 0, "--until": untimed && j.Until != "",
		} {
			if counts && (flag == "" || name < flag) {
				flag = name
			}
		}
		if flag == "" || m.StopsItself() || j.Unguarded || p.isGuest() {
			continue
		}
		if p.env.Confirm == nil || j.Firing.Schedule != "" || !p.env.Confirm(ctx, msg.AskUnguarded.With("account", m.Name, "flag", flag)) {
			return msg.NeedsUnguarded.With("account", m.Name, "flag", flag)
		}
	}
	return nil
}

// checkFunds also proves the tokens.
func (p preflight) checkFunds(ctx context.Context) error {
	hasFunds := func(balance bidding.Money) bool { return balance.Amount > 0 } // an empty balance may be topped up at any moment
	return p.accounts.KeepThoseThatPass(ctx, func(ctx context.Context, m *market.Market) error {
		wallet, ok := provider.As[provider.Wallet](m.Provider)
		if !ok {
			return nil
		}
		balance, err := account.Share(ctx, m.Question("balance"), time.Minute, wallet.Balance, hasFunds)
		switch needed := m.Traits().MultiGPUFunds; {
		case err != nil || balance.Currency == "":
			return err
		case balance.Amount <= 0:
			return msg.EmptyBalance.With("account", m.Name, "balance", balance)
		case p.run.Job.Cards() > 1 && balance.Amount <= needed.Amount:
			p.log.AppendWarning(msg.LowBalance.With("balance", balance, "needed", needed))
		default:
			p.log.AppendNotice(msg.Balance.With("account", m.Name, "balance", balance))
		}
		return nil
	})
}

// warnOnce is for a fact about this computer, which would be the same at every run. `snipe doctor` always shows it.
func (p preflight) warnOnce(warning *msg.Message) {
	if key := "warned/" + warning.Error(); p.env.Ledger.Marked(key).IsZero() {
		p.log.Warn(warning)
		_ = p.env.Ledger.Mark(key, p.env.Now()) // it is then said again
	}
}
