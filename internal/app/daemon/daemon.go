// Package daemon is snipe's long-running process: it fires schedules, takes up the runs that nobody drives,
// and follows changes to its configuration. It drives runs through [app.Service] as the command line does,
// so it is needed only for what must happen while the user is away.
package daemon

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/control"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/monitor"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/engine/hunt"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// beat is the longest that the daemon goes without looking at the wall clock and its files:
// timers stand still while a laptop sleeps.
const beat = 2 * time.Second

// Daemon is safe for concurrent use.
type Daemon struct {
	env  engine.Env
	runs *app.Service
	load func(path string) (*config.Config, error)
	lock io.Closer

	settings  atomic.Pointer[settings]
	announcer announcer
	workers   workers
	proposals control.Proposals
	// troubles has, by a schedule's name, why its job could not start.
	troubles sync.Map
	// wake cuts a beat short.
	wake chan struct{}

	// Only Run's goroutine uses the fields below.
	stamp, trouble string
	timetable      map[string]*slot
	unattended     map[string]*resumeState
	nextSearch     time.Time
	// asked has the abandoned hunts that this process has asked about.
	asked map[string]bool
}

// Running reports whether a daemon is at work on that state folder.
func Running(stateDir string) bool { return ledger.DaemonRuns(stateDir) }

// OtherHost returns the host of that state folder's latest daemon, or "" if it is this computer.
func OtherHost(stateDir string) string { return ledger.DaemonHost(stateDir) }

// Open is [New] on the real world.
func Open(ctx context.Context, a *app.App) (*Daemon, error) {
	env, err := a.Env()
	if err != nil {
		return nil, err
	}
	env.Config = a.ConfigAt // each run keeps to the file that it began with, whatever --config says
	return New(ctx, *env)
}

// New makes this process the state folder's one daemon, and reads the configuration. The daemon must be closed.
// env.Show gets the events of all runs, and the daemon's own, which have no run.
func New(ctx context.Context, env engine.Env) (*Daemon, error) {
	d := &Daemon{
		env: env, load: env.Config, wake: make(chan struct{}, 1),
		timetable: map[string]*slot{}, unattended: map[string]*resumeState{}, asked: map[string]bool{},
	}
	d.env.Config, d.env.SharedPolls, d.env.Cache, d.env.Unattended = d.configAt, &hunt.SharedPolls{}, &account.Cache{}, true
	d.env.Confirm, d.env.Commands, d.env.KeepAwake = nil, nil, sharedHold(env.KeepAwake)
	d.announcer.env = &d.env
	d.runs = app.NewService(&d.env, d.say).OnStopRequest(d.nudge)

	if err := d.takeLock(ctx); err != nil {
		return nil, err
	}
	if err := d.read(); err != nil {
		_ = d.lock.Close() // err is the one to report
		return nil, err
	}
	d.workers.open(ctx)
	return d, nil
}

// takeLock waits a little, because Running holds the lock for a moment.
func (d *Daemon) takeLock(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	home := d.env.Ledger.Home()
	for {
		if d.lock, err = d.env.Ledger.TryLockDaemon(); err != nil {
			return msg.LedgerUnusable.With("dir", home, "detail", err)
		} else if d.lock != nil {
			return nil
		}
		if clock.Sleep(ctx, time.Second/20) != nil {
			break
		}
	}
	if host := OtherHost(home); host != "" {
		return msg.DaemonOnOtherHost.With("dir", home, "host", host)
	}
	return msg.DaemonRuns.With("dir", home)
}

// Close sends what messages it can, and lets another daemon start.
func (d *Daemon) Close() {
	d.announcer.close()
	_ = d.lock.Close() // best effort: the lock also goes when the process ends
}

// Run works until ctx ends. It then leaves every run in a state that the next daemon can take up.
// It ends early, with an error, if a newer snipe upgrades the ledger: a service manager then starts that one in its place.
func (d *Daemon) Run(ctx context.Context) error {
	defer d.workers.stopAll()
	d.say(msg.DaemonStarted.With("count", len(d.settings.Load().schedules), "file", d.Config().Path))
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			d.say(msg.DaemonEnding.With())
			return nil
		case <-d.wake:
			d.nextSearch = time.Time{}
		case <-timer.C:
		}
		if d.env.Ledger.Superseded() != nil {
			reason := msg.DaemonSuperseded.With()
			d.announcer.tell("", event.Event{Time: d.env.Now(), Body: &event.Error{Message: reason}})
			return reason
		}
		d.reload(ctx)
		d.resumeUnattended()
		timer.Reset(d.fire())
	}
}

// Runs returns the daemon's service. The daemon acts at once on a stop that is requested through it.
func (d *Daemon) Runs() *app.Service { return d.runs }

// Remote returns the control of the page or of a chat channel, with the rights that the configuration gives it now. An allowance there is for each calendar month.
func (d *Daemon) Remote(caller string) control.Remote {
	now := d.env.Now()
	rights := control.Caller{Name: caller, Rights: d.Config().Rights(caller), Since: time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, now.Location())}
	launch := func(work func(context.Context, *app.Service)) { d.workers.launch(d.runs, work) }
	return control.Remote{Control: control.New(&d.env, d.runs, rights), Launch: launch, Proposals: &d.proposals}
}

func (d *Daemon) nudge() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// Monitor returns a monitor of the daemon's accounts, which the caller runs.
func (d *Daemon) Monitor() *monitor.Monitor {
	return monitor.New(monitor.Options{Env: &d.env, Config: d.Config, Tell: d.Tell})
}

// Tell shows an event that belongs to no run, and tells the chat under that label.
func (d *Daemon) Tell(label string, e event.Event) {
	d.env.Show(e)
	d.announcer.tell(label, e)
}

func (d *Daemon) say(m *msg.Message) {
	d.env.Show(event.Event{Time: d.env.Now(), Body: &event.Notice{Message: m}})
}

func (d *Daemon) reportError(label string, m *msg.Message) {
	d.Tell(label, event.Event{Time: d.env.Now(), Body: &event.Error{Message: m}})
}

// Start has a run or a sweep driven in the background.
func (d *Daemon) Start(work app.Work) {
	d.workers.launch(d.runs, func(ctx context.Context, runs *app.Service) {
		if _, err := runs.Start(ctx, work); err != nil && !msg.Interrupted.Is(err) && ctx.Err() == nil {
			d.reportError(work.Job.Name, msg.From(err))
		}
	})
}

// Schedules describes the schedules in force.
func (d *Daemon) Schedules() []schedule.Status {
	all := []schedule.Status{}
	for _, s := range d.settings.Load().schedules {
		status, _ := s.Status(d.env.Ledger, d.env.Now()) // on an error, the status only lacks its last run
		if trouble, failed := d.troubles.Load(s.Name); failed && status.Trouble == nil {
			status.Trouble, _ = trouble.(*msg.Message)
		}
		all = append(all, status)
	}
	return all
}
