package pool

import (
	"context"
	"io"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

const lockPoll = 100 * time.Millisecond

// takeUp makes this process a run's supervisor, until leave is called.
func takeUp(ctx context.Context, env *engine.Env, id string) (s *supervisor, leave func(), err error) {
	lock, err := LockRun(ctx, env, id)
	if err != nil {
		return nil, nil, err
	}
	return superviseUnder(lock, env, id)
}

// superviseUnder is takeUp for a caller that has the run's lock. It takes the lock over.
func superviseUnder(lock io.Closer, env *engine.Env, id string) (s *supervisor, leave func(), err error) {
	opened, err := reopenSession(env, id)
	if err != nil {
		_ = lock.Close() // err is the one to report
		return nil, nil, err
	}
	s = newSupervisor(opened)
	return s, func() {
		defer lock.Close()
		s.close()
	}, nil
}

// LockRun takes the lock of a run, or of anything else that one process drives. It waits a little, because `status` and `logs` take the lock for a moment.
func LockRun(ctx context.Context, env *engine.Env, id string) (io.Closer, error) {
	const tries = 30
	for range tries {
		if lock, err := env.Ledger.Files().TryLock(id); lock != nil || err != nil {
			return lock, err
		}
		if err := clock.Sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
	return nil, msg.RunIsDriven.With("run", id)
}

// AwaitLock waits for as long as another process drives the run, or until a command comes.
func AwaitLock(ctx context.Context, env *engine.Env, id string) (io.Closer, error) {
	for {
		if lock, err := env.Ledger.Files().TryLock(id); lock != nil || err != nil {
			return lock, err
		}
		select {
		case <-env.Commands:
			return nil, msg.Interrupted.With()
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// amend changes a run that nobody drives. What it adds is a convenience, so a failure is passed over.
func amend(env *engine.Env, run string, change func(*model.State)) {
	lock, _ := env.Ledger.Files().TryLock(run)
	if lock == nil {
		return
	}
	defer lock.Close()
	if state, err := env.Ledger.Find(run); err == nil {
		change(state)
		_ = env.Ledger.Save(state)
	}
}
