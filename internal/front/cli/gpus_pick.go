package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/agent/lab"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/proc"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

func (a *app) pickCommand() *cobra.Command {
	draft := job.NewDraft()
	var pid int
	cmd := &cobra.Command{
		Use: "pick", Short: "Wait for idle cards on this computer and print their indices", Args: cobra.NoArgs,
		Long:    "Wait for idle cards on this computer and print their indices.\nNo other snipe takes them for as long as the calling process lives.",
		Example: "  CUDA_VISIBLE_DEVICES=$(snipe gpus pick --gpus 2) || exit\n  export CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER=PCI_BUS_ID",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			return a.pick(ctx, &draft.Job, pid)
		},
	}
	bindSettings(cmd, draft, slices.Concat(cardSettings, idlenessSettings)...)
	bindSettings(cmd, draft, "max-retries", "timeout", "settle", "devices", "priority")
	cmd.Flags().IntVar(&pid, "pid", 0, "keep the cards for the process with this `id` (default: the caller)")
	return cmd
}

func (a *app) pick(ctx context.Context, j *job.Job, pid int) error {
	system, err := thisMachine()
	if err != nil {
		return err
	}
	if pid == 0 {
		pid = proc.Caller()
	}
	keeper, found := proc.Find(pid)
	if !found {
		return msg.NoSuchProcess.With("pid", pid)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { // a caller that has gone needs no place in the queue
		for clock.Sleep(ctx, time.Second) == nil {
			if _, found := proc.Find(pid); !found {
				cancel()
			}
		}
	}()

	// Standard output is for the answer alone.
	asJSON := a.printer.JSON
	a.printer.JSON = false
	wait := lab.Wait{Label: fmt.Sprint("pid ", pid), Want: j.Want(), MaxLooks: j.MaxRetries}
	wait.Changed = func(s lab.Standing) {
		a.printer.Event(event.Event{Time: time.Now(), Body: &event.Waiting{Account: config.Local, Idle: s.Idle, Need: wait.Min, Ahead: s.Ahead, Reason: s.Trouble}})
	}
	if j.Timeout > 0 {
		wait.Deadline = system.Now().Add(j.Timeout)
	}
	claim, err := system.Lab.Take(ctx, wait)
	if err == nil {
		err = claim.HandTo(ctx, keeper)
	}
	if a.printer.Close(); err != nil {
		return err
	}
	if asJSON {
		return a.printer.Value(event.Verified{Reading: claim.Reading, Devices: claim.Devices})
	}
	_, err = fmt.Fprintln(a.printer.Out, claim.Devices)
	return err
}
