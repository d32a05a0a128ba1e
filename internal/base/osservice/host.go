package osservice

import (
	"context"
	"runtime"
	"sync/atomic"

	kardianos "github.com/kardianos/service"
)

// Host runs the daemon, and returns when it has ended. Under Windows' service manager a request to stop ends its context.
//
// In a process that the service started, the variables that [Service.Install] kept are first put into the environment, where
// proxies and child processes look for them too. So inside daemon, and not before, the getenv to use is [os.Getenv].
func Host(ctx context.Context, daemon func(context.Context) error) error {
	run := func(ctx context.Context) error {
		if err := restoreEnvironment(); err != nil {
			return err
		}
		return daemon(ctx)
	}
	if runtime.GOOS != "windows" || kardianos.Interactive() {
		return run(ctx)
	}
	return hostUnder(ctx, kardianos.ChosenSystem(), run)
}

// hostUnder runs the daemon between a manager's start and stop.
func hostUnder(ctx context.Context, system kardianos.System, daemon func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p := &program{run: func() error { return daemon(ctx) }, cancel: cancel, ended: make(chan struct{})}
	manager, err := system.New(p, &kardianos.Config{Name: name})
	if err != nil {
		return err
	}
	dismissed := make(chan error, 1)
	go func() { dismissed <- manager.Run() }()

	select {
	case err := <-dismissed:
		return err
	case <-p.ended:
	}
	if p.asked.Load() {
		return <-dismissed // the manager has to hear that it stopped, or it would start it again
	}
	// The manager restarts a service only if it ends without telling the manager. Nobody reads a service's stderr there.
	if log, err := manager.SystemLogger(nil); err == nil && p.err != nil {
		_ = log.Error(p.err) // best effort: the error is also returned
	}
	return p.err
}

// program is the daemon as the library wants it.
type program struct {
	run    func() error
	cancel context.CancelFunc
	asked  atomic.Bool // set once the manager has asked it to stop
	ended  chan struct{}
	err    error
}

func (p *program) Start(kardianos.Service) error {
	go func() {
		defer close(p.ended)
		p.err = p.run()
	}()
	return nil
}

func (p *program) Stop(kardianos.Service) error {
	p.asked.Store(true)
	p.cancel()
	<-p.ended
	return nil
}
