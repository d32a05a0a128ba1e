package run

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/gpu"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/transfer"
)

// startAgent starts the agent before anything else is sent: it checks the cards first,
// and from then on ends the bill if this process goes away.
func (c *controller) startAgent(ctx context.Context) error {
	err := c.withAgent(ctx, sshPatience, func(client agent.Client) error {
		facts, err := client.Hello(ctx, c.traits().DataDir)
		if err != nil {
			return err
		}
		spec, err := c.spec(facts)
		if err != nil {
			return err
		}
		a := c.Live()
		a.Dir, a.Boot, a.SelfStopping = spec.Dir, facts.Boot, spec.Shutdown != ""
		return client.Start(ctx, spec)
	})
	if msg.Unreachable.Is(err) {
		c.reject(msg.From(err))
		return nil
	} else if err != nil {
		return err
	}

	c.enter(ledger.Verifying)
	if a := c.Live(); !a.SelfStopping && !c.keepsAfterJob() {
		c.warn(msg.CannotSelfStop.With("instance", a.Instance, "run", c.Name))
	}
	return nil
}

func (c *controller) spec(facts agent.Facts) (agent.Spec, error) {
	a, j, traits := c.Live(), &c.Job, c.traits()
	spec := agent.Spec{
		Origin: c.origin(a.Number), Instance: a.Instance, Need: gpu.Need{Count: a.GPUs, MemoryMiB: a.MemoryMiB},
		Command: j.Command, Setup: j.Setup, Env: j.Env, Dir: facts.DataDir,
		Checkpoint: j.Checkpoint, Output: j.Output, StoreName: j.Store, Every: j.Every, Resume: c.Resume,
		Channels: c.channels, Lang: c.env.Lang,
		Shutdown: c.shutdownCommand(facts), Keep: c.keepsAfterJob(), KeepIfUnfit: !c.startedByUs(), Hold: j.Hold,
	}
	switch {
	case j.RemoteDir != "":
		spec.Dir = facts.Resolve(j.RemoteDir)
	case j.Workdir != "":
		spec.Dir = facts.Resolve(path.Join("snipe", c.Name))
	}
	if facts.DataDir != facts.Home {
		spec.CacheDir = facts.Resolve(".cache")
	}
	if traits.CondaDir != "" {
		spec.CondaDir = path.Join(facts.Home, traits.CondaDir)
	}
	var err error
	spec.Store, err = c.store()
	return spec, err
}

// shutdownCommand hands the provider's command only to what is evidently one of its machines.
// One that is reached on loopback may be this very computer.
func (c *controller) shutdownCommand(facts agent.Facts) string {
	if own := c.account.Config.ShutdownCommand; own != "" {
		return own
	}
	traits := c.traits()
	loopback := c.login.Host == "localhost" || net.ParseIP(c.login.Host).IsLoopback()
	if traits.Hostname == nil || !traits.Hostname.MatchString(facts.Hostname) || loopback {
		return ""
	}
	return traits.Shutdown
}

// upload is something to send, and where to, relative to the job's folder.
type upload struct {
	*transfer.Bundle
	source, dest string
	keep         string
}

// uploads lists the work directory and the data as they are now.
func (c *controller) uploads() ([]upload, error) {
	var all []upload
	if dir := c.Job.Workdir; dir != "" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, msg.WorkdirMissing.With("path", dir)
		}
		// Results of an earlier run must not come back as this one's.
		var without []string
		if output := c.Job.Output; output != "." && filepath.IsLocal(output) {
			without = append(without, output)
		}
		bundle, err := transfer.Workdir(dir, without...)
		if err != nil {
			return nil, msg.CannotSend.With("path", dir, "detail", err)
		}
		all = append(all, upload{bundle, dir, ".", c.checkpointsOnMachine()})
	}
	for _, entry := range c.Job.Data {
		source, dest := job.SplitData(entry)
		bundle, err := transfer.All(source)
		if err != nil {
			return nil, msg.CannotSend.With("path", source, "detail", err)
		}
		if info, err := os.Stat(source); err == nil && info.IsDir() {
			dest = cmp.Or(dest, filepath.Base(source))
		}
		all = append(all, upload{bundle, source, dest, ""})
	}
	return all, nil
}

// checkpointsOnMachine is the path in the job's folder where a copy from this computer must not replace newer work.
func (c *controller) checkpointsOnMachine() string {
	if dir := agent.CheckpointSource(c.Job.Checkpoint).Dir; dir != "." {
		return dir
	} else if !strings.ContainsAny(c.Job.Checkpoint, "*?[{") && c.Job.Checkpoint != "." {
		return c.Job.Checkpoint
	}
	return ""
}

// send sends the files and lets the job begin.
func (c *controller) send(ctx context.Context) error {
	c.clearGuard(ctx)
	a := c.Live()
	uploads, err := c.uploads()
	if err != nil {
		return err
	}
	for _, u := range uploads {
		var got transfer.Received
		err := c.withAgent(ctx, sshPatience, func(client agent.Client) (err error) {
			report := c.progress(filepath.Base(u.source))
			got, err = client.Send(ctx, u.Bundle, a.Dir, u.dest, u.keep, func(sent int64) { report(sent, u.Bytes) })
			return err
		})
		if _, off := errors.AsType[machineOff](err); off || ctx.Err() != nil {
			return err
		} else if err != nil {
			return msg.SendFailed.With("path", u.source, "detail", err)
		}
		c.notice(msg.Sent.With("path", u.source, "files", got.Files, "size", event.Bytes(got.Bytes)))
		if got.Aside != "" {
			c.notice(msg.FilesSetAside.With("dir", got.Aside))
		}
	}
	if err := c.withAgent(ctx, sshPatience, func(client agent.Client) error { return client.Ask(ctx, agent.Go) }); err != nil {
		return err
	}

	if !c.needsController() {
		c.letSleep()
	}
	if len(c.Job.Command) > 0 {
		c.enter(ledger.Running)
		return nil
	}
	if c.Outcome = (&ledger.Outcome{}); a.SelfStopping && !c.keepsAfterJob() {
		a.HoldUntil = c.env.Now().Add(c.Job.Hold)
	}
	c.enter(ledger.Kept)
	return nil
}
