package daemon

import (
	"context"
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/app"
)

const (
	// leaveTimeout is how long a daemon that is ending waits for a machine that is starting or stopping.
	leaveTimeout = 40 * time.Second
	// reportTimeout is how long it then gives a run to say what may still bill.
	reportTimeout = 10 * time.Second
)

// workers are the goroutines that drive the daemon's runs.
type workers struct {
	working sync.WaitGroup

	mu       sync.Mutex
	life     context.Context // nil before open and after stopAll
	abandon  context.CancelFunc
	commands map[chan app.Command]struct{}
}

func (c *workers) open(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.life, c.abandon = context.WithCancel(context.WithoutCancel(ctx))
	c.commands = map[chan app.Command]struct{}{}
}

// launch calls drive in a goroutine, with a service that has commands of its own. After stopAll it does nothing.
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

// stopAll asks every worker to leave its run, and returns when all have.
func (c *workers) stopAll() {
	askToLeave := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.life = nil
		for commands := range c.commands {
			commands <- app.Leave // never blocks: the channel holds the two that are sent
		}
	}
	askToLeave()
	defer time.AfterFunc(leaveTimeout, askToLeave).Stop()
	defer time.AfterFunc(leaveTimeout+reportTimeout, c.abandon).Stop()
	defer c.abandon()
	c.working.Wait()
}
