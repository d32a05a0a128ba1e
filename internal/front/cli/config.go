package cli

import (
	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

func (c setupCommands) configCommand() *cobra.Command {
	check := &cobra.Command{
		Use: "check [JOB-FILE...]", Short: "Find the mistakes in the configuration and in job files, without a request",
		RunE: func(_ *cobra.Command, args []string) error { return c.checkConfig(args) },
	}
	var ofJob bool
	schema := &cobra.Command{
		Use: "schema", Short: "Print the configuration's JSON Schema, for an editor", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			schema := config.FileSchema()
			if ofJob {
				schema = config.JobSchema()
			}
			_, err := c.printer.Out.Write(schema.JSON())
			return err
		},
	}
	schema.Flags().BoolVar(&ofJob, "job", false, "print that of job files instead")
	return parent("config", "Work with the configuration", check, schema)
}

func (c setupCommands) checkConfig(jobFiles []string) error {
	findings, err := c.app().Validate(jobFiles)
	if err != nil {
		return err
	}
	return c.showFindings(findings, msg.StatusUsage)
}
