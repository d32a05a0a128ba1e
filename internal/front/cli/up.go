package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

func (c machineCommands) upCommand() *cobra.Command {
	request := app.UpRequest{Draft: job.NewDraft()}
	var file string
	var demo bool
	cmd := &cobra.Command{
		Use: "up NAME [flags]", Short: "Get a machine for the day, or start it again, and prepare it", Args: cobra.ExactArgs(1),
		Long: `Get a machine, give it a name, send the files and leave it on. It stops itself once it has been idle for --hold.
The flags are remembered, and those that describe a job pass to each ` + "`snipe --machine NAME`" + `.
For a name that exists, the same machine is started again.`,
		Example: `  snipe up dev --type 4090 --workdir .
  snipe up dev --no-gpu
  snipe up dev --demo
  snipe up dev --hold 2h --budget 50`,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			if demo {
				return c.demoDay(cmd.Context(), request.Name)
			}
			if request.Draft.Then == job.Stop || request.Draft.Then == job.Release {
				return msg.FlagsClash.With("a", "snipe up", "b", "--then "+string(request.Draft.Then))
			}
			if file != "" {
				if err := request.Draft.ApplyFile(file); err != nil {
					return err
				}
			}
			runs, err := c.steeredRuns()
			if err != nil {
				return err
			}
			c.status, err = runs.Up(cmd.Context(), request)
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&request.WithoutGPU, "no-gpu", false, "start it in the market's cheap mode without a GPU, to prepare it")
	flags.BoolVar(&request.New, "new", false, "rent a new machine for the name, and prepare it the same way; the old one stays stopped")
	flags.StringVarP(&file, "file", "f", "", "a job `file`, with the flags' names as keys, and command")
	flags.BoolVar(&demo, "demo", false, "show a day's commands against a simulated market; needs no account or GPU")
	for _, setting := range request.Draft.Settings() {
		if !slices.Contains(job.OneRunSettings, setting.Name) && !slices.Contains(clusterSettings, setting.Name) {
			bindSettings(cmd, request.Draft, setting.Name)
		}
	}
	return cmd
}

func (c machineCommands) downCommand() *cobra.Command {
	var request app.DownRequest
	var all bool
	cmd := &cobra.Command{
		Use: "down NAME... | --all", Short: "End a machine's jobs and stop it",
		RunE: func(cmd *cobra.Command, args []string) error {
			switch request.Names = args; {
			case all && len(args) > 0:
				return msg.FlagsClash.With("a", "--all", "b", args[0])
			case all:
				request.Names = c.app().MachineNames()
			case len(args) == 0:
				return msg.FlagNeeds.With("flag", "snipe down", "need", "NAME | --all")
			}
			if len(request.Names) == 0 {
				c.printer.Say(msg.NoNamedMachines.With())
			}
			runs, err := c.app().RunsBestEffort()
			if err != nil {
				return err
			}
			return runs.SteeredBy(catchSignals(nil)).Down(cmd.Context(), request)
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "stop every named machine")
	cmd.Flags().BoolVar(&request.Release, "release", false, "also delete the machine with its disk, and free its name")
	cmd.Flags().BoolVar(&request.Force, "force", false, "delete an instance even if it holds results that were never fetched")
	return cmd
}
