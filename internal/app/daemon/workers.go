package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
)

const (
	// leaveTimeout is how long the daemon's end waits for a machine that is starting or stopping.
	leaveTimeout = 40 * time.Second
	// reportTimeout is how long it then gives a run to say what may still bill.
	reportTimeout = 10 * time.Second
)

// workers is the daemon's controllers.
type workers struct {
	working sync.WaitGroup

	mu       sync.Mutex
	life     context.Context // nil unless it is open
	abandon  context.CancelFunc
	commands map[chan app.Command]struct{}
}

func (c *workers) open(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.life, c.abandon = context.WithCancel(context.WithoutCancel(ctx))
	c.commands = map[chan app.Command]struct{}{}
}

// launch runs a controller with commands of its own, unless the workers is not open.
func (c *workers) launch(runs *app.Service, drive func(context.Context, *app.Service)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	life, commands := c.life, make(chan app.Command, 2)
	if life == nil {
		return
	}
	c.commands[commands] = struct{}{}
	c.working.Go(func() {
		drive(life, runs.SteeredBy(commands))
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.commands, commands)
	})
}

// stopAll returns when all controllers have left their runs.
func (c *workers) stopAll() {
	askToLeave := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.life = nil
		for commands := range c.commands {
			commands <- app.Leave // there is room for both
		}
	}
	askToLeave()
	defer time.AfterFunc(leaveTimeout, askToLeave).Stop()
	defer time.AfterFunc(leaveTimeout+reportTimeout, c.abandon).Stop()
	defer c.abandon()
	c.working.Wait()
}
