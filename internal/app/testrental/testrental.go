// Package testrental is `snipe doctor --rent`: it rents the cheapest card of an account for about a minute, and says which steps of a run work there.
package testrental

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const (
	// usually is how long the machine is expected to bill, with its boot. longest is its limit, which allows for the slowest market's boot.
	usually, longest = 3 * time.Minute, 45 * time.Minute
	// idleFor is when the machine should stop itself after the job, and selfStopTimeout how long that is waited for.
	idleFor, selfStopTimeout = 10 * time.Second, 6 * time.Minute
)

// Plan is what would be rented.
type Plan struct {
	app   *app.App
	offer app.Offer
}

// Choose finds the cheapest card that is free on an account, among those models if there are any. It rents nothing.
func Choose(ctx context.Context, a *app.App, account string, types []string) (Plan, error) {
	wanted := job.Default()
	wanted.On, wanted.Types = []string{account}, types
	list, err := a.Markets().Offers(ctx, app.OffersRequest{Job: wanted, Pages: 1})
	if err != nil {
		return Plan{}, err
	}
	free := slices.DeleteFunc(list.Offers, func(offer app.Offer) bool { return offer.Refused != "" })
	if len(free) == 0 {
		return Plan{}, msg.NothingToTestOn.With("account", account)
	}
	return Plan{a, slices.MinFunc(free, func(x, y app.Offer) int { return cmp.Compare(x.Amount, y.Amount) })}, nil
}

// Cost says what the plan will cost.
func (p Plan) Cost() *msg.Message {
	price := bidding.Money(p.offer.Price)
	if price.IsZero() {
		return msg.TestRentalUnpriced.With("gpu", p.offer.GPU, "account", p.offer.Account, "longest", longest)
	}
	return msg.TestRentalCosts.With("gpu", p.offer.GPU, "account", p.offer.Account, "price", price, "usually", price.Cost(1, usually), "most", price.Cost(1, longest))
}

// Outcome is how the test went.
type Outcome struct {
	Findings []validate.Finding
	Events   []event.Event
}

// test is one execution of a plan.
type test struct {
	Plan
	runs *app.Service
	// dir is the job's folder on this computer.
	dir string

	mu     sync.Mutex
	events []event.Event
	run    string
}

// Run rents the machine, tries each step, and deletes the machine whatever has happened. A command cuts the waiting short.
// An error means that nothing was ordered.
func (p Plan) Run(ctx context.Context, commands <-chan app.Command) (Outcome, error) {
	env, err := p.app.Env()
	if err != nil {
		return Outcome{}, err
	}
	t := &test{Plan: p}
	runs, runsErr := p.app.Runs()
	t.dir, err = os.MkdirTemp("", "snipe-test-")
	defer func() { _ = os.RemoveAll(t.dir) }()
	if err = cmp.Or(err, runsErr); err != nil {
		return Outcome{}, err
	}
	t.runs = runs.SteeredBy(commands).OnEntered(func(id string) { t.run = id }).Showing(func(e event.Event) {
		if notice, ok := e.Body.(*event.Notice); ok && msg.StayAwake.Is(notice.Message) {
			return // it says that this computer may be closed, but the test needs it to the end
		}
		env.Show(e)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.events = append(t.events, e)
	})
	j, err := t.job()
	if err != nil {
		return Outcome{}, err
	}
	status, err := t.runs.Submit(ctx, app.SubmitRequest{Job: j})
	if t.run == "" {
		return Outcome{}, err
	}
	findings := t.judgeRun()
	waiting, stop := app.UntilCommand(ctx, commands)
	findings = append(findings, t.awaitSelfStop(waiting, status))
	stop()
	findings = append(findings, validate.Judge("delete", "", t.runs.Stop(ctx, app.StopRequest{Run: t.run, Release: true, Force: true})))
	return Outcome{findings, t.seen()}, nil
}

func (t *test) seen() []event.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.events)
}

// job sends a file and has it come back. The configured defaults do not apply, since they may name another machine or a store.
func (t *test) job() (job.Job, error) {
	draft := job.NewDraft()
	draft.On, draft.Types, draft.MaxPrice = []string{t.offer.Account}, []string{t.offer.GPU}, bidding.Money(t.offer.Price)
	// The card has just been seen, so a few polls are enough. More would only rent one bad machine after another.
	draft.Eager, draft.MaxRetries, draft.MaxTime, draft.Unguarded = true, 5, longest, true
	draft.Workdir, draft.Output, draft.Then, draft.Hold = ".", "results", job.Hold, idleFor
	draft.Command = []string{"mkdir -p results && cp sent results/"}
	err := cmp.Or(os.WriteFile(filepath.Join(t.dir, "sent"), []byte("snipe doctor --rent\n"), 0o600), draft.Settle(t.dir, os.LookupEnv))
	return draft.Job, err
}

// judgeRun has a finding for each step up to the results. The steps after a failed one are skipped.
func (t *test) judgeRun() (findings []validate.Finding) {
	events := t.seen()
	happened := func(eventType string) bool {
		return slices.ContainsFunc(events, func(e event.Event) bool { return e.Body.Type() == eventType })
	}
	succeeded := slices.ContainsFunc(events, func(e event.Event) bool {
		finished, ok := e.Body.(*event.Finished)
		return ok && finished.Succeeded()
	})
	_, missing := os.Stat(filepath.Join(t.dir, "results", "sent"))
	failed := false
	for _, step := range []struct {
		name   string
		worked bool
	}{
		{"order", happened("ordered")}, {"boot", happened("acquired")}, {"login and cards", happened("verified")},
		{"upload", happened("started")}, {"job", succeeded}, {"results", missing == nil},
	} {
		finding := validate.Finding{Check: step.name, Verdict: drivercheck.Pass}
		if failed {
			finding.Verdict = drivercheck.Skip
		} else if failed = !step.worked; failed {
			finding.Verdict, finding.Detail = drivercheck.Fail, msg.TestStepFailed.With("run", t.run)
		}
		findings = append(findings, finding)
	}
	return findings
}

// awaitSelfStop only reads, so a machine that goes off has done that itself.
func (t *test) awaitSelfStop(ctx context.Context, status int) validate.Finding {
	finding := validate.Finding{Check: "stops itself", Verdict: drivercheck.Skip}
	env, _ := t.app.Env() // Run has opened it
	run, err := env.Ledger.Find(t.run)
	switch {
	case err != nil || status != 0 || run.Live() == nil:
		return finding
	case !run.Live().SelfStopping:
		finding.Verdict, finding.Detail = validate.Warn, msg.OnlyController.With("account", t.offer.Account)
		return finding
	}
	env.Show(event.Event{Time: env.Now(), Run: t.run, Body: &event.Notice{Message: msg.AwaitingSelfStop.With("duration", selfStopTimeout)}})
	for began := time.Now(); clock.Sleep(ctx, idleFor) == nil; {
		t.runs.Refresh(ctx, t.run)
		switch seen, err := t.runs.Records().Run(t.run); {
		case err == nil && !seen.Billing:
			finding.Verdict = drivercheck.Pass
			return finding
		case time.Since(began) > selfStopTimeout:
			finding.Verdict, finding.Detail = drivercheck.Fail, msg.DidNotStopItself.With("duration", selfStopTimeout)
			return finding
		}
	}
	return finding
}
