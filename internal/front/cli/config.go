package cli

import (
	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

func (a *app) configCommand() *cobra.Command {
	check := &cobra.Command{
		Use: "check [JOB-FILE...]", Short: "Find the mistakes in the configuration and in job files, without a request",
		RunE: func(_ *cobra.Command, args []string) error { return a.checkConfig(args) },
	}
	var ofJob bool
	schema := &cobra.Command{
		Use: "schema", Short: "Print the configuration's JSON Schema, for an editor", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			schema := config.FileSchema()
			if ofJob {
				schema = config.JobSchema()
			}
			_, err := a.printer.Out.Write(schema.JSON())
			return err
		},
	}
	schema.Flags().BoolVar(&ofJob, "job", false, "print that of job files instead")
	return parent("config", "Work with the configuration", check, schema)
}

func (a *app) checkConfig(jobFiles []string) error {
	cfg, err := a.loadConfig("")
	if err != nil {
		return a.showFindings([]validate.Finding{validate.Judge("file", "", err)}, msg.StatusUsage)
	}
	env, err := a.env()
	if err != nil {
		return err
	}
	subject := validate.Subject{Config: cfg, Drivers: a.drivers, Open: func(name string) (*account.Account, error) {
		return env.OpenAccount(cfg, name, a.printer.Say)
	}}
	findings := subject.All()
	for _, path := range jobFiles {
		findings = append(findings, subject.JobFile(path))
	}
	return a.showFindings(findings, msg.StatusUsage)
}
