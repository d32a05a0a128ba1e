package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/base/gpu"
	"github.com/gpu-snipe/snipe/internal/front/help"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/provider/plugin"
)

// completer finds the words that Tab offers.
type completer struct{ *session }

// words offers what may stand where something is being typed. It only reads files, and is silent if it cannot.
type words func(typed string) []string

func fixed(all ...string) words { return func(string) []string { return all } }

// addCompletions says what Tab offers. It reads the English help, so it comes before the translation.
func (c completer) addCompletions(root *cobra.Command) {
	accounts, channels := c.configured((*config.Config).AccountNames), c.configured((*config.Config).ChannelNames)
	tariffs := fixed(job.TariffNames()...)
	flags := map[string]cobra.CompletionFunc{
		"type": offer(commas(gpu.Complete)), "on": offer(commas(accounts)), "notify": offer(channels),
		"store": offer(c.configured((*config.Config).StoreNames)),
		"from":  offer(c.runs(false)), "name": offer(c.runs(false)), "run": offer(c.runIDs),
		"every": offer(fixed("auto")), "listen": offer(fixed("off")), "market": offer(fixed(sandbox.Markets()...)),
		"tariff": orFiles(offer(tariffs)), "data": files, "checkpoint": files,
		"machine": offer(c.machines), "after": offer(c.runs(true)),
		"remote-dir": cobra.NoFileCompletions, "cache": cobra.NoFileCompletions,
	}
	arguments := map[string]cobra.CompletionFunc{
		"snipe up": first(c.machines), "snipe down": offer(c.machines),
		"snipe code": first(c.machines), "snipe open": c.machineAndApp, "snipe cp": files,
		"snipe": jobCommand, "snipe run": jobCommand, "snipe sweep": jobCommand, "snipe results": first(c.runs(false)), "snipe plot": first(c.runs(false)), "snipe schedule add": jobCommand,
		"snipe status": first(c.runs(false)), "snipe logs": first(c.runs(false)), "snipe fetch": first(c.runs(false)),
		"snipe ssh": first(c.runs(false)), "snipe stop": first(c.runs(false)), "snipe resume": first(c.runs(true)),
		"snipe wait": first(c.runs(false)), "snipe retry": first(c.runs(false)), "snipe extend": first(c.runs(true)),
		"snipe schedule run": first(c.addedSchedules), "snipe schedule pause": first(c.addedSchedules), "snipe schedule resume": first(c.addedSchedules),
		"snipe schedule remove": first(c.addedSchedules), "snipe notify test": offer(channels),
		"snipe login":          first(func(string) []string { return c.app().Providers().Markets() }),
		"snipe logout":         first(accounts),
		"snipe provider check": first(func(typed string) []string { return append(accounts(typed), plugin.Names()...) }),
	}
	help.Walk(root, func(cmd *cobra.Command) {
		hasOwn := cmd.ValidArgsFunction != nil || cmd.ValidArgs != nil
		takesPath := strings.Contains(cmd.Use, "DIR") || strings.Contains(cmd.Use, "FILE")
		if complete, ok := arguments[cmd.CommandPath()]; ok {
			cmd.ValidArgsFunction = complete
		} else if !hasOwn && !takesPath {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			complete, ok := flags[flag.Name]
			if !ok {
				complete = byHelp(flag)
			}
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // it fails if the command has brought its own
		})
	})
}

// byHelp completes a flag by what its help calls the value.
func byHelp(flag *pflag.Flag) cobra.CompletionFunc {
	switch value, _ := pflag.UnquoteUsage(flag); {
	case value == "file":
		return files
	case value == "folder":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case strings.Contains(value, "|"):
		return offer(fixed(strings.Split(value, "|")...))
	}
	return cobra.NoFileCompletions
}

// unquoteFlags takes the backquotes out of the flags' help, which the shells show as it is.
func unquoteFlags(root *cobra.Command) {
	help.Walk(root, func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { _, flag.Usage = pflag.UnquoteUsage(flag) })
	})
}

func (c completer) machineAndApp(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return offer(c.machines)(cmd, args, typed)
	}
	return first(fixed("jupyter", "tensorboard"))(cmd, args[1:], typed)
}

var files = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

// jobCommand leaves a job's command to the shell, but does not mix files among snipe's own commands.
func jobCommand(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 && !strings.ContainsAny(typed, `./\`) {
		return cobra.NoFileCompletions(cmd, args, typed)
	}
	return files(cmd, args, typed)
}

func offer(source words) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		var fitting []string
		for _, word := range source(typed) {
			word = msg.Plain(word)
			if strings.HasPrefix(word, typed) && !slices.Contains(fitting, word) {
				fitting = append(fitting, word)
			}
		}
		return fitting, cobra.ShellCompDirectiveNoFileComp
	}
}

// first offers words for the first argument only.
func first(source words) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return offer(source)(cmd, args, typed)
	}
}

func orFiles(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		fitting, _ := complete(cmd, args, typed)
		return fitting, cobra.ShellCompDirectiveDefault
	}
}

// commas completes the last item of a list.
func commas(source words) words {
	return func(typed string) (lists []string) {
		before := typed[:strings.LastIndexByte(typed, ',')+1]
		for _, word := range source(typed[len(before):]) {
			if !slices.Contains(strings.Split(before, ","), word) {
				lists = append(lists, before+word)
			}
		}
		return lists
	}
}

func (c completer) configured(names func(*config.Config) []string) words {
	return func(string) []string {
		cfg, err := c.app().Config()
		if err != nil {
			return nil
		}
		return names(cfg)
	}
}

func (c completer) machines(string) []string { return c.app().MachineNames() }

func (c completer) runLabels() []app.RunLabel {
	labels, _ := c.app().RunLabels()
	return labels
}

// runs offers names, and ids once no name begins like what is typed.
func (c completer) runs(onlyOpen bool) words {
	return func(typed string) (names []string) {
		var ids []string
		for _, run := range c.runLabels() {
			if onlyOpen && !run.Open {
				continue
			}
			ids = append(ids, run.ID)
			if strings.HasPrefix(run.Name, typed) {
				names = append(names, run.Name)
			}
		}
		if names == nil {
			return ids
		}
		return names
	}
}

func (c completer) runIDs(string) (ids []string) {
	for _, run := range c.runLabels() {
		ids = append(ids, cobra.CompletionWithDesc(run.ID, run.Name))
	}
	return ids
}

func (c completer) addedSchedules(string) (names []string) {
	home, err := c.app().StateDir()
	if err != nil {
		return nil
	}
	added, _ := schedule.FolderIn(home).List()
	for _, s := range added {
		names = append(names, s.Name)
	}
	return names
}
