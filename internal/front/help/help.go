// Package help describes commands: what a help page holds, in which language, and how it looks on a terminal.
package help

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Page is a command's help, ready to be laid out.
type Page struct {
	// About has a line for each paragraph. An indented one is to be shown as it is.
	About           []string
	Usage, Examples []string
	Commands, Flags []Section
	// Global are the flags that every command takes.
	Global Section
	// Footer says where to read more.
	Footer []string
}

// Section is a list under a heading.
type Section struct {
	Title   string
	Entries []Entry
}

// Entry is a command or a flag, and what it does.
type Entry struct{ Term, Text string }

// Of returns a command's page. The command's own texts are taken as they are: see [Translate].
func Of(cmd *cobra.Command, lang msg.Lang) Page {
	page := Page{About: paragraphs(cmp.Or(cmd.Long, cmd.Short)), Global: Section{Title: phrase("Global flags:", lang)}}
	if !cmd.HasSubCommands() || cmd.HasAvailableLocalFlags() {
		page.Usage = append(page.Usage, cmd.UseLine())
	}
	if cmd.HasSubCommands() {
		page.Usage = append(page.Usage, cmd.CommandPath()+" SUBCOMMAND")
		page.Footer = []string{fmt.Sprintf(phrase("`%s SUBCOMMAND --help` describes each.", lang), cmd.CommandPath())}
	}
	for line := range strings.Lines(cmd.Example) {
		page.Examples = append(page.Examples, strings.TrimPrefix(strings.TrimRight(line, "\n"), "  "))
	}
	for _, group := range append(slices.Clone(cmd.Groups()), &cobra.Group{Title: "Commands:"}) {
		section := Section{Title: phrase(group.Title, lang)}
		for _, sub := range cmd.Commands() {
			if sub.GroupID == group.ID && !sub.Hidden {
				section.Entries = append(section.Entries, Entry{sub.Name(), sub.Short})
			}
		}
		if len(section.Entries) > 0 {
			page.Commands = append(page.Commands, section)
		}
	}
	for _, group := range groupFlags(ownFlags(cmd)) {
		section := Section{Title: phrase(group.title, lang)}
		for _, name := range group.names {
			section.Entries = append(section.Entries, entryOf(cmd.Flag(name), lang))
		}
		page.Flags = append(page.Flags, section)
	}
	cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		page.Global.Entries = append(page.Global.Entries, entryOf(flag, lang))
	})
	return page
}

// Walk visits a command and all below it that are not hidden, each before its own.
func Walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			Walk(sub, visit)
		}
	}
}

func ownFlags(cmd *cobra.Command) (names []string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && cmd.Root().PersistentFlags().Lookup(flag.Name) != flag {
			names = append(names, flag.Name)
		}
	})
	return names
}

func entryOf(flag *pflag.Flag, lang msg.Lang) Entry {
	term := "--" + flag.Name
	if flag.Shorthand != "" {
		term = "-" + flag.Shorthand + ", " + term
	}
	value, text := pflag.UnquoteUsage(flag)
	switch value { // these read well in their sentence, but not after the flag
	case "long":
		value = "duration"
	case "int":
		value = "N"
	}
	if !slices.Contains([]string{"", "0", "false", "[]"}, flag.DefValue) {
		text += fmt.Sprintf(phrase(" (default %s)", lang), flag.DefValue)
	}
	return Entry{strings.TrimSpace(term + " " + value), text}
}

// paragraphs joins the lines that the source broke within a sentence.
func paragraphs(text string) (all []string) {
	open := false
	for line := range strings.SplitSeq(text, "\n") {
		prose := line != "" && !strings.HasPrefix(line, " ")
		if open && prose {
			all[len(all)-1] += " " + line
		} else {
			all = append(all, line)
		}
		open = prose && strings.TrimRight(line, ".:。：") == line
	}
	return all
}
