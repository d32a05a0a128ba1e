package doctor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

const expiryNotice = 7 * 24 * time.Hour

func (d *doctor) market(ctx context.Context, name string) (drivercheck.Verdict, *msg.Message) {
	a, err := d.Open(name)
	if err != nil {
		return failed(err)
	}
	// The balance comes first: where the token is wrong, one refusal is enough.
	if wallet, ok := provider.As[provider.Wallet](a.Provider); ok {
		if balance, err := wallet.Balance(ctx); err != nil {
			return failed(a.Explain(err))
		} else if balance.Currency != "" && balance.Amount <= 0 {
			return failed(msg.EmptyBalance.With("account", name, "balance", balance))
		}
	}
	results := drivercheck.Run(ctx, drivercheck.Subject{Provider: a.Provider, Explain: a.Explain, Request: func() (provider.Request, error) {
		return provider.Request{GPUs: 1, Image: a.Config.Image}, nil
	}})
	if at := slices.IndexFunc(results, func(r drivercheck.Result) bool { return r.Verdict == drivercheck.Fail }); at >= 0 {
		return drivercheck.Fail, results[at].Detail
	}
	switch end := a.Expires(); {
	case end.IsZero():
		return drivercheck.Pass, d.TokenSource(name)
	case end.Sub(d.Env.Now()) < expiryNotice:
		return validate.Warn, msg.TokenExpires.With("account", name, "time", end.Local())
	default:
		return drivercheck.Pass, msg.TokenLastsUntil.With("source", d.TokenSource(name), "time", end.Local())
	}
}

func (d *doctor) shared(ctx context.Context, shared account.SharedAccount) (drivercheck.Verdict, *msg.Message) {
	link, err := d.Env.Reach(ctx, shared, func(_, _ int64) {})
	if err != nil {
		return failed(onShared(shared, err))
	}
	defer link.Close()
	client := agent.Client{Link: link}
	if shared.IsCluster() {
		scheduler := shared.Scheduler(client)
		batch := shared.Batch(scheduler, &job.Job{})
		batch.Name, batch.Log, batch.Command = "snipe-doctor", "/dev/null", []string{"true"}
		if err := scheduler.Check(ctx, batch); errors.Is(err, provider.ErrRefused) {
			return failed(msg.ClusterRefused.With("detail", err))
		} else if err != nil {
			return failed(msg.SchedulerSilent.With("detail", err))
		}
		return drivercheck.Pass, msg.QueueAccepts.With()
	}
	survey, err := client.Survey(ctx, gpu.Idleness{})
	if err != nil {
		return failed(msg.SharedFailed.With("place", shared, "detail", err))
	} else if len(survey.Cards) == 0 {
		return failed(msg.NoCardThere.With("place", shared))
	}
	return drivercheck.Pass, msg.CardsCounted.With("count", len(survey.Cards))
}

func onShared(shared account.SharedAccount, err error) error {
	if _, explained := errors.AsType[*msg.Message](err); explained {
		return err
	}
	return msg.HostUnreached.With("host", shared.Host, "detail", err)
}
