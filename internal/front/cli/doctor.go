package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c setupCommands) doctorCommand() *cobra.Command {
	var send bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Try the accounts, channels, stores, hosts, agent, clock and proxies, spending nothing", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.doctor(cmd.Context(), send) },
	}
	cmd.Flags().BoolVar(&send, "send", false, "also send each channel a test message")
	return cmd
}

func (c setupCommands) doctor(ctx context.Context, send bool) error {
	findings := c.app().Doctor(ctx, app.DoctorRequest{Send: send, Begun: func() {
		if c.printer.Width != nil {
			c.printer.Say(msg.Examining.With())
		}
	}})
	return c.showFindings(findings, msg.StatusFailed)
}

var verdicts = map[drivercheck.Verdict]*msg.Template{drivercheck.Pass: msg.CheckPassed, drivercheck.Fail: msg.CheckFailed, drivercheck.Skip: msg.CheckSkipped, validate.Warn: msg.CheckWarned}

// showFindings prints the remedies below the table, where they have room. A failure sets that exit status.
func (c setupCommands) showFindings(findings []validate.Finding, status int) error {
	var rows [][]any
	var remedies []*msg.Message
	for _, f := range findings {
		verdict, detail := verdicts[f.Verdict].With(), ""
		if f.Verdict == drivercheck.Fail {
			c.status = status
		}
		if f.Verdict == drivercheck.Fail || f.Verdict == validate.Warn {
			remedies = append(remedies, msg.Remedy.With("number", len(remedies)+1, "detail", f.Detail))
			detail = msg.SeeRemedy.With("number", len(remedies)).In(c.printer.Lang)
		} else if f.Detail != nil {
			detail = f.Detail.In(c.printer.Lang)
		}
		rows = append(rows, []any{verdict.In(c.printer.Lang), f.Check, f.Name, detail})
	}
	if err := c.listing(findings, msg.FindingsHeader.With(), rows, nil); err != nil || c.printer.JSON {
		return err
	}
	for _, remedy := range remedies {
		c.printer.Answer(remedy)
	}
	return nil
}
