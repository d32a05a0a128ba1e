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
	var rent rentOptions
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check that the accounts, chat, stores and servers work", Args: cobra.NoArgs,
		Long: `Check that the accounts, chat channels, stores, servers, clock and proxies work. That spends nothing.
With --rent it instead rents the cheapest card of an account for about a minute, after asking.
It tries every step of a run there, deletes the machine, and writes a report that you can attach to a bug report.`,
		Example: "  snipe doctor --rent autodl",
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case rent.account != "":
				return c.testRental(cmd.Context(), rent)
			case rent.yes || len(rent.types) > 0:
				return msg.FlagNeeds.With("flag", "--type / --yes", "need", "--rent")
			}
			return c.doctor(cmd.Context(), send)
		},
	}
	cmd.Flags().BoolVar(&send, "send", false, "also send each channel a test message")
	cmd.Flags().StringVar(&rent.account, "rent", "", "try a whole run on this `account`, which costs a little")
	cmd.Flags().StringSliceVar(&rent.types, "type", nil, "with --rent, choose among these `models`")
	cmd.Flags().BoolVar(&rent.yes, "yes", false, "with --rent, do not ask")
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
