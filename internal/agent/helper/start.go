package helper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/guard"
	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/poll"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

// startTimeout is how long a runner may take to give its first sign.
const startTimeout = 20 * time.Second

func (h helper) guard() guard.Client { return guard.Client{System: h.System, Folder: h.folder} }

// start has a runner started, unless one was for this attempt before.
func (h helper) start(ctx context.Context) error {
	var spec protocol.Spec
	err := json.NewDecoder(h.stdin).Decode(&spec)
	if err != nil || h.folder.Started() {
		return err
	}
	timeout := startTimeout
	if spec.Shared == nil {
		err = h.guard().Submit(ctx, spec)
		timeout += guard.ReplacementTime // the first runner may freeze
	} else {
		err = h.startShared(spec)
	}
	if err == nil {
		err = h.awaitRunner(ctx, timeout)
	}
	// After a broken connection the runner may well be starting, and the controller calls again.
	if err != nil && ctx.Err() == nil {
		h.folder.DropSpec()
	}
	return err
}

func (h helper) startShared(spec protocol.Spec) error {
	err := errors.Join(h.folder.LayOut(spec), protocol.Touch(h.folder.Path(protocol.LeaseFile), h.Now()))
	if err != nil {
		return err
	}
	log, err := h.folder.OpenAgentLog()
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = h.Detach(host.Launch{Program: h.Self, Call: h.folder.Call(protocol.VerbLive), Log: log})
	return err
}

func (h helper) awaitRunner(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for pace := poll.NewPace(); !h.folder.Started(); {
		if pace.Wait(ctx) != nil {
			return fmt.Errorf("the agent did not start: %s", h.folder.CrashOutput())
		}
	}
	return nil
}

// hasRunner reports whether the attempt's runner runs, or is about to.
func (h helper) hasRunner() bool {
	if h.folder.Alive() {
		return true
	}
	if h.folder.FromFirstRelease() {
		return h.folder.Asleep(h.Boot)
	}
	return h.guard().KeepsRunner()
}

// bootIsAttempts reports whether the machine is on for this attempt's sake, and not by its owner's hand.
func (h helper) bootIsAttempts() bool {
	if h.folder.FromFirstRelease() {
		return h.hasRunner() && !h.firstReleaseAwaitsOwner()
	}
	return h.hasRunner() || h.guard().WokeUnwanted()
}

// revive starts what should be running for the attempt, and is not. The market's boot script may be late, or have failed.
func (h helper) revive(ctx context.Context) error {
	if h.folder.FromFirstRelease() {
		return h.wakeFirstRelease(ctx)
	}
	return h.guard().Revive()
}

func (h helper) setLimits(ctx context.Context) error {
	var limits protocol.Limits
	if err := json.NewDecoder(h.stdin).Decode(&limits); err != nil {
		return err
	}
	if h.folder.FromFirstRelease() {
		return protocol.WriteJSON(h.folder.Path(firstReleaseLimits), limits)
	}
	return h.guard().SetLimits(ctx, limits)
}

func (h helper) extend(ctx context.Context) error {
	var extension protocol.Extension
	switch err := json.NewDecoder(h.stdin).Decode(&extension); {
	case err != nil:
		return err
	case h.folder.FromFirstRelease():
		return errors.New("its job was started by the previous release")
	case extension.Shared:
		return protocol.WriteJSON(h.folder.Path(protocol.ExtendedFile), extension.Limits.Extended)
	}
	return h.guard().Extend(ctx, extension)
}

// vacate asks the guard what else is using the machine. If something is, a runner that was never told to go is told to stop.
func (h helper) vacate(ctx context.Context) (protocol.Report, error) {
	if h.folder.FromFirstRelease() && !h.guard().Running() {
		return protocol.Report{}, nil // a first-release agent stops the machine whoever is using it
	}
	report, err := h.guard().OtherUses(ctx, true)
	if err != nil || !report.InUse() || h.folder.Asked(protocol.Go) {
		return report, err
	}
	spec, err := h.folder.ReadSpec()
	if err == nil {
		// Without these the runner gives up by itself, some minutes later.
		_, _ = h.folder.Ask(protocol.Handover(spec.Origin.Attempt))
		_, _ = h.folder.Ask(protocol.Stop)
	}
	return report, nil
}
