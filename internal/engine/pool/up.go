package pool

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// UpRequest asks for a named machine to be on and prepared.
type UpRequest struct {
	// Definition is saved once the request has passed preflight. Job is what [job.Draft.Define] has made of it.
	Definition *job.Definition
	Job        job.Job
	// WithoutGPU starts it in the market's cheap mode. New rents another machine for the name.
	WithoutGPU, New bool
}

// Up gets a named machine, or starts it again, and prepares it. It returns the exit status.
func Up(ctx context.Context, env *engine.Env, request UpRequest) (int, error) {
	lock, err := lockName(ctx, env, request.Definition.Name)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	n, err := findForUp(ctx, env, request.Definition)
	if err != nil {
		return 0, err
	}
	u := &up{env: env, UpRequest: request, named: n}
	if err := u.check(); err != nil {
		return 0, err
	}
	if u.WithoutGPU && !u.goesBack() && len(u.Job.Instances) == 0 {
		if status, err := u.rentAndStop(ctx); status != 0 || err != nil {
			return status, err
		}
	}
	if err := u.leaveOtherMode(ctx); err != nil {
		return 0, err
	}
	return u.start(ctx, u.job())
}

// lockName keeps two calls for one name from renting a machine each. The second waits, and then finds the machine on.
func lockName(ctx context.Context, env *engine.Env, name string) (io.Closer, error) {
	id := "up-" + name // no run's id has a hyphen
	if lock, err := env.Ledger.Files().TryLock(id); lock != nil || err != nil {
		return lock, err
	}
	env.Show(event.Event{Time: env.Now(), Body: &event.Notice{Message: msg.AwaitingUp.With("name", name)}})
	return AwaitLock(ctx, env, id)
}

// findForUp returns the machine as it was defined before this call, which may be not at all.
func findForUp(ctx context.Context, env *engine.Env, def *job.Definition) (*Named, error) {
	n, err := FindNamed(env, def.Name)
	if msg.UnknownMachine.Is(err) {
		return &Named{Definition: def}, nil
	} else if err != nil {
		return nil, err
	}
	if n, err = n.awaitPrepared(ctx, env); err != nil || n.Holder == nil || n.Holder.Live().State == model.Idle {
		return n, err
	}
	return n.refresh(ctx, env) // the holder is an ordinary run, and may have ended unnoticed
}

// up is one call of [Up].
type up struct {
	UpRequest
	env   *engine.Env
	named *Named
}

// goesBack reports whether the name's machine is to be used again.
func (u *up) goesBack() bool { return u.named.Exists() && !u.New }

// check refuses what is known to be wrong without a request.
func (u *up) check() error {
	cfg, err := u.env.Config(u.Definition.Config)
	if err != nil {
		return err
	}
	places, err := account.Choose(cfg, u.env.Drivers, u.job().On)
	if err != nil {
		return err
	}
	for _, shared := range places.SharedAccounts {
		switch {
		case shared.Host == "" || shared.IsCluster():
			return msg.Unsupported.With("account", shared.Account, "flag", "snipe up")
		case u.WithoutGPU:
			return msg.Unsupported.With("account", shared.Account, "flag", "--no-gpu")
		}
	}
	switch {
	case u.New && u.named.Holder != nil:
		return msg.StillUp.With("name", u.named.Name)
	case u.named.Holder != nil && u.named.Holder.Live().State != model.Idle:
		return msg.InstanceInUse.With("instance", u.named.Lease.Instance, "run", u.named.Holder.ID)
	case u.goesBack():
		return u.named.contradiction(&u.Job.Request)
	case u.Job.CloneAfter > 0 && len(u.Job.Instances) == 0:
		return msg.NothingToClone.With("name", u.named.Name)
	}
	return nil
}

// job returns the job of the run, aimed at the name's machine if there is one to go back to.
func (u *up) job() job.Job {
	j := u.Job.Clone()
	j.Up = &job.Up{Defined: j.Up.Defined, WithoutGPU: u.WithoutGPU}
	if l := u.named.Lease; u.goesBack() {
		j.On = []string{l.Account}
		if l.Rented() {
			j.AimAt(l.Instance)
			j.Spot, j.MadeBySnipe = l.Spot(), u.named.Machine.Origin == model.Created
			j.AllowRestart = true
		}
	}
	return j
}

// rentAndStop gets a new machine for --no-gpu. A market rents one only with its cards.
func (u *up) rentAndStop(ctx context.Context) (int, error) {
	j := u.job()
	j.Up.WithoutGPU = false
	j.Workdir, j.Data, j.Install, j.Caches, j.Setup = "", nil, "", nil, ""
	u.say(msg.RentsFirst.With())
	status, err := u.start(ctx, j)
	if status == 0 && err == nil {
		u.New = false
		u.named, err = namedBy(u.env, u.Definition)
	}
	return status, err
}

// leaveOtherMode stops a machine that is on with a GPU and wanted without, or the other way round.
func (u *up) leaveOtherMode(ctx context.Context) error {
	holder := u.named.Holder
	if holder == nil || (holder.Live().GPUs == 0) == u.WithoutGPU {
		return nil
	}
	_, guests, err := runsOn(u.env, holder.Live())
	if err != nil {
		return err
	}
	for _, guest := range guests {
		if !hasEnded(Refresh(ctx, u.env, &guest).State) {
			return msg.ModeInUse.With("name", u.named.Name, "run", guest.ID)
		}
	}
	if err := Stop(ctx, u.env, holder.ID); err != nil {
		return err
	}
	u.named.Holder = nil
	return nil
}

func (u *up) start(ctx context.Context, j job.Job) (status int, err error) {
	env := *u.env
	var named *Named
	if u.goesBack() {
		named, env.Show = u.named, u.offeringWaysOut(u.env.Show)
	}
	err = afterPreflight(ctx, &env, opening{asked: j, configPath: u.Definition.Config, named: named, cheapMode: u.WithoutGPU}, func(ctx context.Context, p preflight) error {
		if err := env.Ledger.Definitions().Save(u.Definition); err != nil {
			return err
		}
		status, err = p.launch(ctx)
		return err
	})
	if named != nil && msg.UnknownName.Is(err) {
		err = msg.MachineVanished.With("name", named.Name, "instance", named.Lease.Instance)
	}
	return status, err
}

// offeringWaysOut shows events, and after the first poll that finds the machine's host full says what else the user can do.
func (u *up) offeringWaysOut(show func(event.Event)) func(event.Event) {
	offer := sync.OnceFunc(func() {
		clone := msg.NoCloning.With()
		if u.canClone() {
			clone = msg.OrClone.With("name", u.named.Name)
		}
		u.say(msg.HostFull.With("name", u.named.Name, "clone", clone))
	})
	return func(e event.Event) {
		poll, isPoll := e.Body.(*event.Poll)
		if isPoll && u.Job.CloneAfter == 0 && !slices.ContainsFunc(poll.Stock, func(s event.Stock) bool { return s.Refused != event.TooFew }) {
			offer()
		}
		show(e)
	}
}

func (u *up) canClone() bool {
	cfg, err := u.env.Config(u.Definition.Config)
	if err != nil {
		return false
	}
	opened, err := u.env.OpenAccount(cfg, u.named.Lease.Account, u.say)
	return err == nil && provider.Has[provider.Cloner](opened.Provider)
}

func (u *up) say(m *msg.Message) {
	u.env.Show(event.Event{Time: u.env.Now(), Body: &event.Notice{Message: m}})
}
