package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/internal/model/job"
)

// optional returns the first argument, or "".
func optional(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

func splitAtDash(cmd *cobra.Command, args []string) (before, after []string) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		return args[:dash], args[dash:]
	}
	return args, nil
}

// borrowFlags gives a command some of a run's flags, each with the help text that follows its name.
func borrowFlags(cmd *cobra.Command, j *job.Job, namesAndHelp ...string) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	j.Bind(all)
	for pair := range slices.Chunk(namesAndHelp, 2) {
		flag := all.Lookup(pair[0])
		flag.Usage = pair[1]
		cmd.Flags().AddFlag(flag)
	}
}

// parsing returns a flag's function that stores what parse makes of its text.
func parsing[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*target, err = parse(strings.TrimSpace(text))
		return err
	}
}
