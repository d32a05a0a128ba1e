package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/front/help"
	"github.com/gpu-snipe/snipe/internal/front/ui"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Commands returns the commands in English, as they are on any computer, for the manual.
func Commands() *cobra.Command {
	root := newSession(&ui.Printer{Lang: msg.English}, app.Options{}).rootCommand()
	root.Flag("config").DefValue = "~/.config/snipe/config.yaml on Linux"
	return root
}

// addHelp puts snipe's own help, in the printer's language, in the place of cobra's. All other commands must be there.
func (s *session) addHelp(root *cobra.Command) {
	root.PersistentFlags().BoolP("help", "h", false, "show help")
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) {
		if cmd == root {
			s.showHelp(help.Overview(root, s.printer.Lang))
		} else {
			s.showHelp(help.Of(cmd, s.printer.Lang))
		}
	})
	root.SetHelpCommand(&cobra.Command{
		Use: "help [SUBCOMMAND|TOPIC]", Short: "Show the help of a command, or of a topic", GroupID: "Tools:",
		RunE: func(_ *cobra.Command, args []string) error {
			if page, isTopic := help.Topic(root, optional(args), s.printer.Lang); isTopic {
				s.showHelp(page)
				return nil
			}
			cmd, rest, err := root.Find(args)
			if err != nil || len(rest) > 0 && cmd.HasSubCommands() {
				return badUsage(cmd, unknownSubcommand(cmd, optional(rest)))
			}
			return cmd.Help()
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			cmd, _, _ := root.Find(args) // on an error, cmd is the last command that was found
			if len(args) == 0 {
				return append(subcommandNames(root), help.TopicNames()...), cobra.ShellCompDirectiveNoFileComp
			}
			return subcommandNames(cmd), cobra.ShellCompDirectiveNoFileComp
		},
	})
	root.InitDefaultHelpCmd()
	help.Translate(root, s.printer.Lang)
}

func (s *session) showHelp(page help.Page) {
	var screen help.Screen
	if width := terminalWidth(os.Stdout); width != nil {
		const widestToRead = 120
		screen = help.Screen{Width: min(width(), widestToRead), Bold: colorWanted()}
	}
	fmt.Fprint(s.printer.Out, screen.Text(page, s.printer.Lang))
}

// langFlag is --lang. It only checks its value, which readEarly has applied.
type langFlag struct{}

func (langFlag) Type() string   { return "string" }
func (langFlag) String() string { return "" }

func (langFlag) Set(name string) error {
	if _, known := msg.ParseLang(name); !known {
		return msg.WantChoice.With("choices", "en, zh")
	}
	return nil
}

// readEarly finds --lang and --json before the flags are parsed, so that an error of the parse obeys them too.
func readEarly(args []string, lang msg.Lang) (chosen msg.Lang, json bool) {
	if dash := slices.Index(args, "--"); dash >= 0 {
		args = args[:dash]
	}
	for i, arg := range args {
		name, given := strings.CutPrefix(arg, "--lang=")
		if arg == "--lang" {
			name, given = optional(args[i+1:]), true
		}
		if named, known := msg.ParseLang(name); given && known {
			lang = named
		}
	}
	return lang, slices.Contains(args, "--json")
}
