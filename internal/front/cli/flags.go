package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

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

// jobFlag is one of a job's settings, as pflag takes it.
type jobFlag struct {
	job.Value
	set func(text string) error
}

func (f jobFlag) Set(text string) error { return f.set(text) }

// Type returns pflag's name for the kind, by which it and the shells' completion tell switches and repeatable flags.
func (f jobFlag) Type() string {
	switch f.Kind() {
	case job.Switch:
		return "bool"
	case job.Repeatable:
		return "stringArray"
	}
	return "value"
}

var shorthands = map[string]string{"machine": "m"}

// bindSettings gives a command the flags for some of a job's settings.
func bindSettings(cmd *cobra.Command, draft *job.Draft, names ...string) {
	for _, name := range names {
		setting, _ := draft.Setting(name)
		value := jobFlag{setting.Value, func(text string) error { return draft.Set(name, text) }}
		flag := cmd.Flags().VarPF(value, name, shorthands[name], setting.Usage)
		if value.Kind() == job.Switch {
			flag.NoOptDefVal = "true"
		}
	}
}

// bindJob gives a command all the flags of a run.
func bindJob(cmd *cobra.Command, draft *job.Draft) {
	for _, setting := range draft.Settings() {
		if !slices.Contains(job.SweepSettings, setting.Name) {
			bindSettings(cmd, draft, setting.Name)
		}
	}
}

// borrowFlags is bindSettings with the command's own help, which follows each name.
func borrowFlags(cmd *cobra.Command, draft *job.Draft, namesAndHelp ...string) {
	for pair := range slices.Chunk(namesAndHelp, 2) {
		bindSettings(cmd, draft, pair[0])
		cmd.Flag(pair[0]).Usage = pair[1]
	}
}

// The settings that several commands take together.
var (
	cardSettings     = []string{"type", "min-vram", "gpus"}
	clusterSettings  = []string{"queue", "node", "nodes", "cpus", "time", "directive"}
	idlenessSettings = []string{"max-used", "min-free", "max-util", "max-power"}
)

// parsing returns a flag's function that stores what parse makes of its text.
func parsing[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*target, err = parse(strings.TrimSpace(text))
		return err
	}
}
