package pool

import (
	"cmp"
	"context"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// queuedWork answers the questions of package queue. It reads nothing that changes while places wait.
type queuedWork struct{ s *session }

func (q queuedWork) Want(sharedAccount account.SharedAccount) gpu.Want {
	if sharedAccount.IsThisComputer() {
		return q.s.run.Job.WantHere()
	}
	return q.s.run.Job.Want()
}

func (q queuedWork) Batch(sharedAccount account.SharedAccount, scheduler provider.Scheduler) provider.Batch {
	return sharedAccount.Batch(scheduler, &q.s.run.Job)
}

func (q queuedWork) CheckRoom(ctx context.Context, sharedAccount account.SharedAccount, client agent.Client) error {
	const worthAsking = 16 << 20      // a smaller upload takes little longer than asking for the free space
	size := q.s.work.Uploads.NewBytes // the rest may be there already
	if sharedAccount.Host == "" || size < worthAsking || q.s.run.Job.RemoteDir != "" {
		return nil
	}
	facts, err := client.Hello(ctx, sharedAccount.Config.Dir)
	if err == nil && facts.Free >= 0 && facts.Free < size {
		return msg.TooLargeForShared.With("size", event.Bytes(size), "dir", facts.DataDir, "free", event.Bytes(facts.Free))
	}
	return err
}

func (q queuedWork) Fit(spec protocol.Spec, sharedAccount account.SharedAccount, facts protocol.Facts) protocol.Spec {
	shared := *spec.Shared
	shared.Account, shared.Inherit = sharedAccount.Account, sharedAccount.Host == ""
	shared.Want.Visible = q.Want(sharedAccount).Visible
	spec.Shared, spec.Instance = &shared, cmp.Or(sharedAccount.Host, facts.Hostname)
	if j := &q.s.run.Job; sharedAccount.Host == "" {
		spec.Dir = cmp.Or(j.Workdir, j.Cwd)
	} else {
		spec.Dir, spec.LogDir = q.s.work.Dir(facts), facts.LogDir()
	}
	return spec
}

func (q queuedWork) Attend(ctx context.Context, ticket model.Ticket, client agent.Client) (stop func()) {
	return q.s.attend(ctx, queuedPost(q.s.run, ticket), client)
}

func (q queuedWork) Send(ctx context.Context, sharedAccount account.SharedAccount, client agent.Client, dir string) error {
	return q.s.work.Uploads.Send(ctx, attempt.Connected(client), 0, dir, sharedAccount.Host == "", nil)
}
