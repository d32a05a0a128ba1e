package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app/daemon"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/osservice"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// serviceReport is the answer of each `snipe service` command with --json.
type serviceReport struct {
	osservice.Status
	// Running is about any daemon of this state folder, whoever started it.
	Running bool   `json:"running"`
	Log     string `json:"log,omitempty"`
	// Unset is known only to an installation.
	Unset []string `json:"unset,omitempty"`
}

func (c serviceCommands) serviceCommand() *cobra.Command {
	var extra []string
	install := &cobra.Command{
		Use: "install", Short: "Have the system run the daemon, with this shell's tokens and proxies; again to refresh them", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.installService(cmd.Context(), extra) },
	}
	install.Flags().StringSliceVar(&extra, "env", nil, "also keep the variable of this `name`, which a job needs")
	return parent("service", "Keep the daemon running, with systemd, launchd or Windows", install, &cobra.Command{
		Use: "uninstall", Short: "Stop and remove the service, and the variables kept for it", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.uninstallService(cmd.Context()) },
	}, &cobra.Command{
		Use: "status", Short: "Say whether the service is installed, and whether a daemon is running", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.showService(cmd.Context()) },
	})
}

func (c serviceCommands) serviceSetup(extra []string) (osservice.Setup, error) {
	if slices.ContainsFunc(extra, func(name string) bool { return !job.ValidVariable(name) }) {
		return osservice.Setup{}, msg.ServiceBadVariable.With() // what was given may be a secret
	}
	cfg, err := c.app().Config()
	if err == nil {
		_, err = cfg.Channels(nil) // with a wrong channel the new daemon would not start, so a running one is not replaced
	}
	if err != nil {
		return osservice.Setup{}, err
	}
	setup := osservice.Setup{Config: cfg.Path, Lang: c.printer.Lang, Variables: osservice.Variables{Getenv: c.options.Getenv, Needed: cfg.Variables(), Extra: extra}}
	setup.Optional = c.app().Providers().TokenVariables()
	setup.Executable, err = osservice.Executable()
	return setup, err
}

func (c serviceCommands) installService(ctx context.Context, extra []string) error {
	home, err := c.app().StateDir()
	if err != nil {
		return err
	}
	entry, err := osservice.Open(ctx, home)
	if err != nil {
		return err
	}
	setup, err := c.serviceSetup(extra)
	if err != nil {
		return err
	}
	before, err := entry.Status(ctx)
	if err != nil {
		return err
	}
	byHand := !before.Started && daemon.Running(home)
	if before.Started {
		c.printer.Say(msg.ServiceStopping.With())
	}
	handover, err := entry.Install(ctx, setup)
	if err != nil {
		return err
	}
	c.printer.Say(msg.ServiceKept.With("names", handover.Kept, "file", entry.File()))
	if len(handover.Unset) > 0 {
		c.printer.Say(msg.ServiceUnset.With("names", handover.Unset))
	}
	if byHand {
		c.printer.Say(msg.ServiceAfterHand.With())
	}
	if entry.Manager == osservice.Windows {
		c.printer.Say(msg.ServiceOtherAccount.With())
	}
	if !awaitDaemon(ctx, home) {
		return cmp.Or[error](c.app().UpgradeObstacle(), msg.ServiceDoesNotRun.With("log", entry.Log()))
	}
	return c.reportService(ctx, entry, home, handover.Unset)
}

// awaitDaemon finds out whether the daemon came up, which a manager's "started" does not say.
func awaitDaemon(ctx context.Context, home string) bool {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for clock.Sleep(ctx, time.Second/4) == nil {
		if daemon.Running(home) {
			return true
		}
	}
	return false
}

func (c serviceCommands) uninstallService(ctx context.Context) error {
	home, err := c.app().StateDir()
	if err != nil {
		return err
	}
	entry, err := osservice.Open(ctx, home)
	if err != nil {
		return err
	}
	if before, _ := entry.Status(ctx); before.Started { // Uninstall reports the same error
		c.printer.Say(msg.ServiceStopping.With())
	}
	if found, err := entry.Uninstall(); err != nil {
		return err
	} else if found {
		c.printer.Say(msg.ServiceRemoved.With())
	}
	return c.reportService(ctx, entry, home, nil)
}

func (c serviceCommands) showService(ctx context.Context) error {
	home, err := c.app().StateDir()
	if err != nil {
		return err
	}
	if obstacle := c.app().UpgradeObstacle(); obstacle != nil {
		c.printer.Say(msg.From(obstacle))
	}
	entry, err := osservice.Open(ctx, home)
	if err != nil { // a daemon may run all the same
		c.printer.Say(msg.From(err))
		return c.printService(serviceReport{Status: osservice.Status{Variables: []string{}}, Running: daemon.Running(home)})
	}
	return c.reportService(ctx, entry, home, nil)
}

func (c serviceCommands) reportService(ctx context.Context, entry *osservice.Service, home string, unset []string) error {
	status, err := entry.Status(ctx)
	if err != nil {
		return err
	}
	return c.printService(serviceReport{Status: status, Running: daemon.Running(home), Log: entry.Log(), Unset: unset})
}

func (c serviceCommands) printService(r serviceReport) error {
	if c.printer.JSON {
		return c.printer.Value(r)
	}
	switch {
	case r.Started && r.Running:
		c.printer.Answer(msg.ServiceRuns.With("manager", r.Manager, "log", r.Log))
	case r.Running:
		c.printer.Answer(msg.ServiceByHand.With())
	case r.Installed:
		c.printer.Answer(msg.ServiceDoesNotRun.With("log", r.Log))
	default:
		c.printer.Answer(msg.ServiceAbsent.With())
	}
	if r.Installed && !r.AfterLogout && r.Manager == osservice.Systemd {
		c.printer.Answer(msg.ServiceDoesNotLinger.With())
	} else if r.Installed && !r.AfterLogout {
		c.printer.Answer(msg.ServiceNeedsLogin.With())
	}
	return nil
}
