package pool

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/market"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Renew boots a stopped instance without a GPU and stops it again, so that the market keeps its disk.
// It returns as [StartWith] does. The account must be a [provider.CPUStarter].
func Renew(ctx context.Context, env *engine.Env, configPath, account, instance string) (int, error) {
	agentless := *env
	agentless.PrepareAgent = func(context.Context) (warning *msg.Message, err error) { return warning, err }
	j := job.Job{Renews: true, Name: "keep-alive-" + instance, Fresh: true, Request: job.Request{On: []string{account}, Instances: []string{instance}, Timeout: market.UsualBootTime}}
	return StartWith(ctx, &agentless, j, configPath)
}

// sayKeptAlive tells the chat of a keep-alive that has worked, once its lease is closed.
func sayKeptAlive(s *session) {
	switch l := s.run.Pool.Lease(); {
	case !s.run.Job.Renews || s.run.Outcome == nil || !s.run.Outcome.Succeeded() || l.State != model.Closed:
	case l.LeftOn:
		s.log.Warn(msg.RenewedLeftOn.With("instance", l.Instance))
	default:
		s.log.Notice(msg.Renewed.With("instance", l.Instance, "time", l.Ended.Add(s.accounts.Current().Traits().DiskLasts).Local()))
	}
}
