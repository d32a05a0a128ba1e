package daemon

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/engine/pool"
)

const (
	// partingTime is how long the daemon's end waits for a machine that is starting or stopping.
	partingTime = 40 * time.Second
	// lastWords is how long it then gives a run to say what may still bill.
	lastWords = 10 * time.Second
)

// crew is the daemon's controllers.
type crew struct {
	working sync.WaitGroup

	mu      sync.Mutex
	life    context.Context // nil unless it is open
	abandon context.CancelFunc
	signals map[chan os.Signal]struct{}
}

func (c *crew) open(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.life, c.abandon = context.WithCancel(context.WithoutCancel(ctx))
	c.signals = map[chan os.Signal]struct{}{}
}

// launch runs a controller with signals of its own, unless the crew is not open.
func (c *crew) launch(env pool.Env, drive func(context.Context, *pool.Env)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	life, signals := c.life, make(chan os.Signal, 2)
	if life == nil {
		return
	}
	env.Signals, c.signals[signals] = signals, struct{}{}
	c.working.Go(func() {
		drive(life, &env)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.signals, signals)
	})
}

// dismiss returns when all controllers have left their runs.
func (c *crew) dismiss() {
	askToLeave := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.life = nil
		for signals := range c.signals {
			signals <- pool.Leave // there is room for both
		}
	}
	askToLeave()
	defer time.AfterFunc(partingTime, askToLeave).Stop()
	defer time.AfterFunc(partingTime+lastWords, c.abandon).Stop()
	defer c.abandon()
	c.working.Wait()
}
