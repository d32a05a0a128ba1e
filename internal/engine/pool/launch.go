package pool

import (
	"cmp"
	"context"
	"net"
	"path"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

// startAgent starts the agent before anything else is sent: it checks the cards first,
// and from then on ends the bill if this process goes away.
func (c *controller) startAgent(ctx context.Context) error {
	err := c.withAgent(ctx, sshPatience, func(client agent.Client) error {
		facts, err := client.Hello(ctx, cmp.Or(c.Live().Volume, c.market().traits().DataDir))
		if err != nil {
			return err
		}
		spec, err := c.spec(facts)
		if err != nil {
			return err
		}
		a := c.Live()
		// Only an instance that snipe made is known to have been given its key.
		a.Dir, a.Boot = spec.Dir, facts.Boot
		a.SelfStopping = spec.Shutdown != "" || spec.Recall != nil && c.madeBySnipe()
		a.Outlived = outlivesMachine(spec.Store, c.market())
		c.commit()
		c.sayInterval(spec)
		return client.Start(ctx, spec)
	})
	if msg.Unreachable.Is(err) {
		c.reject(msg.From(err))
		return nil
	} else if err != nil {
		return err
	}

	if c.Job.Fetches != "" || c.Job.Rehearses != nil {
		c.enter(model.Sending)
	} else {
		c.enter(model.Verifying)
	}
	if a := c.Live(); !a.SelfStopping && !c.keepsAfterJob() && c.market().stopsItself() { // else that was said at the start
		c.warn(msg.CannotSelfStop.With("instance", a.Instance, "run", c.Name))
	}
	return nil
}

func (c *controller) madeBySnipe() bool {
	runs, _ := c.env.Ledger.All() // then the user is warned for nothing
	return slices.ContainsFunc(append(runs, *c.State), func(run model.State) bool { return made(&run, provider.Claim{ID: c.Live().Instance}) })
}

// baseSpec is the part of a spec that is the same on every machine.
func (c *controller) baseSpec(attempt int) (spec agent.Spec, err error) {
	j := &c.Job
	spec = agent.Spec{
		Origin: c.origin(attempt), Command: j.Command, Script: j.Script, Setup: j.Setup, Env: j.Env, DoneFile: j.DoneFile,
		Checkpoint: j.Checkpoint, Output: j.Output, StoreName: j.Store, Every: j.Every, Resume: c.Resume,
		Channels: chat.Portable(c.channels), Lang: c.env.Lang, Hold: j.Hold,
		Generations: j.Keep, ResumeCommand: j.ResumeCommand, Restarts: j.Restarts, CountsWork: j.HasDeadline(),
	}
	spec.Resume.Again, spec.Resume.Saved = lastWorked(c.State) != nil, c.hasSaved()
	for _, a := range c.Attempts {
		spec.Restarts -= a.Restarts
	}
	spec.Store, err = c.store()
	return spec, err
}

func (c *controller) jobDir(facts agent.Facts) string {
	switch {
	case c.Job.RemoteDir != "":
		return facts.Resolve(c.Job.RemoteDir)
	case c.Job.Workdir != "":
		return facts.Resolve(path.Join("snipe", c.Name))
	}
	return facts.DataDir
}

// spec is for a rented machine.
func (c *controller) spec(facts agent.Facts) (agent.Spec, error) {
	a, traits := c.Live(), c.market().traits()
	spec, err := c.baseSpec(a.Number)
	spec.Instance, spec.Need, spec.Dir = a.Instance, gpu.Need{Count: a.GPUs, MemoryMiB: a.MemoryMiB}, c.jobDir(facts)
	spec.LogDir = facts.LogDir()
	c.chooseInterval(&spec, *a)
	spec.Data, spec.SharedDir, spec.Rehearsal = c.Staged, traits.SharedDir, c.Job.Rehearses != nil
	spec.Limits, spec.Foreign = c.limitsOf(a), !c.mayStop()
	spec.Shutdown, spec.Keep, spec.KeepIfUnfit = c.market().shutdownCommand(*c.login, facts), c.keepsAfterJob(), !c.startedByUs()
	if stopper, ok := provider.As[provider.SelfStopper](c.market().Provider); ok {
		spec.Recall = new(stopper.StopCall(a.Instance))
	}
	if spec.Spot, spec.Errand, spec.DiskLasts = a.Preemptible(), c.Job.Fetches != "", traits.DiskLasts; a.Wakes {
		spec.BootScript, spec.Key = traits.BootScript, c.attemptKey()
	}
	if a.Ownership == model.Created {
		spec.DiskPrice = a.Extra
	}
	if spec.Errand && spec.Foreign {
		spec.Shutdown, spec.Recall = "", nil
	}
	if facts.DataDir != facts.Home {
		spec.CacheDir = facts.Resolve(".cache")
	}
	if traits.CondaDir != "" {
		spec.CondaDir = path.Join(facts.Home, traits.CondaDir)
	}
	return spec, err
}

// shutdownCommand hands the provider's command only to what is evidently one of its machines.
// One that is reached on loopback may be this very computer.
func (m *market) shutdownCommand(login provider.Login, facts agent.Facts) string {
	if own := m.Config.ShutdownCommand; own != "" {
		return own
	}
	traits := m.traits()
	loopback := login.Host == "localhost" || net.ParseIP(login.Host).IsLoopback()
	if traits.Hostname == nil || !traits.Hostname.MatchString(facts.Hostname) || loopback {
		return ""
	}
	return traits.Shutdown
}
