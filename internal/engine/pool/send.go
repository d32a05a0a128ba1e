package pool

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// sendFiles sends the uploads to dir. with provides the connection for each.
func (c *controller) sendFiles(ctx context.Context, dir string, here bool, staged []inputs.Data, with func(func(agent.Client) error) error) error {
	uploads, err := c.uploads(here, staged)
	if err != nil {
		return err
	}
	for _, u := range uploads {
		if !u.data {
			c.saveSent(sentFiles{u.source, u.Inventory()})
		}
		var got transfer.Received
		err := with(func(client agent.Client) (err error) {
			report := c.progress(filepath.Base(u.source))
			got, err = client.Send(ctx, u.Bundle, agent.Upload{Base: dir, Path: u.dest, Keep: c.keptOnMachine()}, func(sent int64) { report(sent, u.Bytes) })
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
			c.aside(agent.SetAside(got.Aside, got.Displaced))
		}
	}
	return nil
}

// keptOnMachine are the paths where a copy from this computer must not replace the job's newer work.
func (c *controller) keptOnMachine() []string {
	return slices.DeleteFunc([]string{c.spared().Checkpoint, c.spared().Output}, func(path string) bool { return path == "" })
}

// sentBefore reports whether an earlier attempt has worked on the live machine's disk. Sending again would undo what its job has changed.
func (c *controller) sentBefore() bool {
	a := c.Live()
	return slices.ContainsFunc(c.Attempts, func(earlier model.Attempt) bool {
		return earlier.Number < a.Number && earlier.Go && earlier.Instance == a.Instance && earlier.Dir == a.Dir
	})
}

// send sends the files and lets the job begin.
func (c *controller) send(ctx context.Context) error {
	c.adoptClone()
	c.relaxGuard(ctx)
	a := c.Live()
	with := func(do func(agent.Client) error) error { return c.withAgent(ctx, sshPatience, do) }
	s := c.seatOf(a)
	if s == nil && !c.sentBefore() || s != nil && !s.claim.Sent {
		staged := c.Staged
		if s != nil { // a site costs nothing while it waits, and may not reach the store
			staged = nil
		}
		if err := c.sendFiles(ctx, a.Dir, s != nil && s.Host == "", staged, with); err != nil {
			return err
		}
	}
	if s == nil && !a.Go && c.Job.HasWork() {
		if err := c.recordGo(ctx); err != nil {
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
		c.enter(model.Running)
	case s != nil:
		// The agent keeps the cards for a while, and there is nothing to watch.
		c.Outcome = &model.Outcome{}
		c.notice(msg.CardsHeld.With("duration", c.Job.Hold))
		c.closeShared().save(model.Over)
	default:
		if c.Outcome = (&model.Outcome{}); a.SelfStopping && !c.keepsAfterJob() {
			a.HoldUntil = c.env.Now().Add(c.Job.Hold)
		}
		c.enter(model.Kept)
	}
	return nil
}

// recordGo must succeed before the job may begin: a later process that did not know of it could run it twice.
func (c *controller) recordGo(ctx context.Context) error {
	const patience, pause = 5 * time.Minute, 5 * time.Second
	c.Live().Go = true
	for began := time.Now(); ; {
		err := c.env.Ledger.Save(c.State)
		if c.checkWrite(err); err == nil {
			return nil
		}
		if time.Since(began) > patience || clock.Sleep(ctx, pause) != nil {
			c.Live().Go = false
			return cmp.Or[error](ctx.Err(), msg.LedgerWriteFailed.With("detail", err))
		}
	}
}
