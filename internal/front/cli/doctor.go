package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app/doctor"
	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (a *app) doctorCommand() *cobra.Command {
	var send bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Try the accounts, channels, stores, hosts, agent, clock and proxies, spending nothing", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context(), send) },
	}
	cmd.Flags().BoolVar(&send, "send", false, "also send each channel a test message")
	return cmd
}

func (a *app) doctor(ctx context.Context, send bool) error {
	cfg, err := a.loadConfig("")
	if err != nil {
		return a.showFindings([]validate.Finding{validate.Judge("file", "", err)}, msg.StatusFailed)
	}
	env, err := a.env()
	if err != nil {
		return a.showFindings([]validate.Finding{validate.Judge("state", "", err)}, msg.StatusFailed)
	}
	if a.printer.Width != nil {
		a.printer.Say(msg.Examining.With())
	}
	return a.showFindings(doctor.Examine(ctx, doctor.Options{Env: *env, Config: cfg, Send: send}), msg.StatusFailed)
}

var verdicts = map[drivercheck.Verdict]*msg.Template{drivercheck.Pass: msg.CheckPassed, drivercheck.Fail: msg.CheckFailed, drivercheck.Skip: msg.CheckSkipped, validate.Warn: msg.CheckWarned}

// showFindings prints the remedies below the table, where they have room. A failure sets that exit status.
func (a *app) showFindings(findings []validate.Finding, status int) error {
	var rows [][]any
	var remedies []*msg.Message
	for _, f := range findings {
		verdict, detail := verdicts[f.Verdict].With(), ""
		if f.Verdict == drivercheck.Fail {
			a.status = status
		}
		if f.Verdict == drivercheck.Fail || f.Verdict == validate.Warn {
			remedies = append(remedies, msg.Remedy.With("number", len(remedies)+1, "detail", f.Detail))
			detail = msg.SeeRemedy.With("number", len(remedies)).In(a.printer.Lang)
		} else if f.Detail != nil {
			detail = f.Detail.In(a.printer.Lang)
		}
		rows = append(rows, []any{verdict.In(a.printer.Lang), f.Check, f.Name, detail})
	}
	if err := a.listing(findings, msg.FindingsHeader.With(), rows, nil); err != nil || a.printer.JSON {
		return err
	}
	for _, remedy := range remedies {
		a.printer.Answer(remedy)
	}
	return nil
}
