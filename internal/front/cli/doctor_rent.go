package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/testrental"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

type rentOptions struct {
	account string
	types   []string
	yes     bool
}

func (c setupCommands) testRental(ctx context.Context, options rentOptions) error {
	scratch, err := os.MkdirTemp("", "snipe-trace-")
	if err != nil {
		return err
	}
	c.closers = append(c.closers, func() { _ = os.RemoveAll(scratch) })
	c.options.TracePath = cmp.Or(c.options.TracePath, filepath.Join(scratch, "trace.jsonl"))

	plan, err := testrental.Choose(ctx, c.app(), options.account, options.types)
	if err != nil {
		return err
	}
	switch c.printer.Say(plan.Cost()); {
	case options.yes:
	case c.options.Confirm == nil:
		return msg.TestRentalNeedsYes.With()
	case !c.options.Confirm(ctx, msg.AskTestRental.With()):
		return msg.Interrupted.With()
	}
	outcome, err := plan.Run(ctx, catchSignals(nil))
	if err != nil {
		return err
	}
	if err := c.showFindings(outcome.Findings, msg.StatusFailed); err != nil {
		return err
	}
	trace, _ := os.ReadFile(c.options.TracePath) // the report is of use without it
	report, err := plan.Report(outcome, buildVersion(), string(trace))
	file := time.Now().Format("snipe-report-20060102-150405.txt")
	if err == nil {
		err = atomicfile.Write(file, []byte(report))
	}
	if err != nil {
		return msg.BadFile.With("file", file, "detail", err)
	}
	c.printer.Say(msg.ReportWritten.With("file", file))
	return nil
}
