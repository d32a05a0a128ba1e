package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/event"
	"github.com/gpu-snipe/snipe/internal/job"
	"github.com/gpu-snipe/snipe/internal/ledger"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/transfer"
)

// upload is something to send, and where to, relative to the job's folder.
type upload struct {
	*transfer.Bundle
	source, dest string
	keep         string
}

// uploads lists the work directory and the data as they are now. A job here runs in its work directory itself.
func (c *controller) uploads(here bool) ([]upload, error) {
	var all []upload
	dir := c.Job.Workdir
	if info, err := os.Stat(dir); dir != "" && (err != nil || !info.IsDir()) {
		return nil, msg.WorkdirMissing.With("path", dir)
	}
	if dir != "" && !here {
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

// sendFiles sends the uploads to dir. with provides the connection for each.
func (c *controller) sendFiles(ctx context.Context, dir string, here bool, with func(func(agent.Client) error) error) error {
	uploads, err := c.uploads(here)
	if err != nil {
		return err
	}
	for _, u := range uploads {
		var got transfer.Received
		err := with(func(client agent.Client) (err error) {
			report := c.progress(filepath.Base(u.source))
			got, err = client.Send(ctx, u.Bundle, dir, u.dest, u.keep, func(sent int64) { report(sent, u.Bytes) })
			return err
		})
		_, there := errors.AsType[*agent.CallError](err)
		if _, local := errors.AsType[*fs.PathError](err); there || local {
			return msg.SendFailed.With("path", u.source, "detail", err)
		} else if err != nil {
			return err
		}
		c.aside(msg.Sent.With("path", u.source, "files", got.Files, "size", event.Bytes(got.Bytes)))
		if got.Aside != "" {
			c.aside(msg.FilesSetAside.With("dir", got.Aside))
		}
	}
	return nil
}

// send sends the files and lets the job begin.
func (c *controller) send(ctx context.Context) error {
	c.relaxGuard(ctx)
	a := c.Live()
	with := func(do func(agent.Client) error) error { return c.withAgent(ctx, sshPatience, do) }
	s := c.seatOf(a)
	if s == nil || !s.claim.Sent {
		if err := c.sendFiles(ctx, a.Dir, s != nil && s.Host == "", with); err != nil {
			return err
		}
	}
	err := with(func(client agent.Client) error {
		if s == nil {
			return client.Ask(ctx, agent.Go)
		}
		if s.claim.Sent = true; s.claim.Go {
			return s.repeatGo(ctx, client)
		}
		return s.letGo(ctx, client)
	})
	if err != nil {
		return err
	}

	switch {
	case c.Job.HasWork():
		if !c.heard.IsZero() { // else an earlier process may have said go long ago
			c.working, c.unsure = c.env.Now(), false
		}
		c.enter(ledger.Running)
	case s != nil:
		// The agent keeps the cards for a while, and there is nothing to watch.
		c.Outcome = &ledger.Outcome{}
		c.notice(msg.CardsHeld.With("duration", c.Job.Hold))
		c.closeShared().save(ledger.Over)
	default:
		if c.Outcome = (&ledger.Outcome{}); a.SelfStopping && !c.keepsAfterJob() {
			a.HoldUntil = c.env.Now().Add(c.Job.Hold)
		}
		c.enter(ledger.Kept)
	}
	return nil
}
