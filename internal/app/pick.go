package app

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// PickRequest asks for idle cards on this computer, for a process that snipe does not start.
type PickRequest struct {
	job.Request
	// PID is the process that keeps the cards for as long as it lives. 0 is the one that called snipe.
	PID int
}

// PickCards waits for the cards, and reserves them.
func (a *App) PickCards(ctx context.Context, request PickRequest) (event.Verified, error) {
	system, err := thisMachine()
	if err != nil {
		return event.Verified{}, err
	}
	pid := request.PID
	if pid == 0 {
		pid = proc.Caller()
	}
	keeper, found := proc.Find(pid)
	if !found {
		return event.Verified{}, msg.NoSuchProcess.With("pid", pid)
	}
	ctx, cancel := whileAlive(ctx, pid) // a caller that has gone needs no place in the queue
	defer cancel()

	if devices, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		request.Visible = system.Lab.UsersOwn(&devices)
	}
	wait := lab.Wait{Label: fmt.Sprint("pid ", pid), Want: request.WantHere(), MaxPolls: request.MaxRetries}
	wait.Changed = func(s lab.Standing) {
		a.options.Show(event.Event{Time: time.Now(), Body: &event.Waiting{Account: config.Local, Idle: s.Idle, Need: wait.Min, Ahead: s.Ahead, Reason: s.Trouble}})
	}
	if request.Timeout > 0 {
		wait.Deadline = system.Now().Add(request.Timeout)
	}
	reservation, err := system.Lab.Take(ctx, wait)
	if err != nil {
		return event.Verified{}, err
	}
	err = reservation.HandTo(ctx, keeper)
	return event.Verified{Reading: reservation.Reading, Devices: reservation.Devices}, err
}

// whileAlive returns a context that ends with that process.
func whileAlive(ctx context.Context, pid int) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for clock.Sleep(ctx, time.Second) == nil {
			if _, found := proc.Find(pid); !found {
				cancel()
			}
		}
	}()
	return ctx, cancel
}
