package help

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Overview is `snipe --help`: what a newcomer needs, on one screen.
func Overview(root *cobra.Command, lang msg.Lang) Page {
	const examples = 3
	whole := Of(root, lang)
	commands, flags := Section{Title: phrase("Common commands:", lang)}, Section{Title: phrase("Common flags:", lang)}
	for name := range strings.FieldsSeq("init login doctor offers up down sweep status logs ssh stop fetch cost") {
		cmd, _, _ := root.Find([]string{name}) // a test checks the names
		commands.Entries = append(commands.Entries, Entry{name, cmd.Short})
	}
	for name := range strings.FieldsSeq("type gpus instance on max-price eager workdir output checkpoint budget detach demo") {
		flags.Entries = append(flags.Entries, entryOf(root.Flag(name), lang))
	}
	return Page{
		About: whole.About, Usage: whole.Usage, Examples: whole.Examples[:examples], Commands: []Section{commands}, Flags: []Section{flags},
		Footer: strings.Split(msg.HelpFooter.With("topics", TopicNames()).In(lang), "\n"),
	}
}
