package pool

import (
	"context"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/model/job"
)

// Start is [StartWith] with the configuration in force.
func Start(ctx context.Context, env *engine.Env, j job.Job) (int, error) {
	return StartWith(ctx, env, j, "")
}
