// Package manual writes the command reference and the man page. The program does not import it.
package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/front/help"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// appendix is what no command's help says.
var appendix = []help.Section{
	{Title: "Environment", Entries: []help.Entry{
		{Term: "SNIPE_CONFIG", Text: "the configuration file"},
		{Term: "SNIPE_HOME", Text: "the folder of the ledger and all other state"},
		{Term: "SNIPE_LANG", Text: "en or zh, in place of the locale"},
		{Term: "SNIPE_AGENT", Text: "a Linux build of snipe to send to machines"},
		{Term: "NO_COLOR", Text: "if it is not empty, nothing is coloured"},
	}},
	{Title: "Exit status", Entries: []help.Entry{
		{Term: "0", Text: "success; a run with a job exits with the job's own status"},
		{Term: fmt.Sprint(msg.StatusUsage), Text: "bad usage or configuration, or a request that can never be met"},
		{Term: fmt.Sprint(msg.StatusGaveUp), Text: "snipe gave up, or a limit ended the run"},
		{Term: fmt.Sprint(msg.StatusFailed), Text: "snipe or a provider failed"},
		{Term: fmt.Sprint(msg.StatusInterrupted), Text: "interrupted"},
	}},
}

// flagsOf returns the flags that a command's part lists, and whether it also takes a run's, which are listed once.
func flagsOf(cmd *cobra.Command, page help.Page) (sections []help.Section, asRun bool) {
	if !cmd.HasParent() {
		return append(page.Flags, page.Global), false
	}
	return page.Flags[:min(1, len(page.Flags))], len(page.Flags) > 1
}

var markdownEscapes = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`)

// Markdown returns docs/reference/commands.md.
func Markdown(root *cobra.Command) string {
	var out strings.Builder
	out.WriteString("# Commands\n\n`task docs` writes this page from the code. `snipe --help` says the same, and with `--lang zh` in Chinese.\n")
	table := func(column string, entries []help.Entry, term func(string) string) {
		fmt.Fprintf(&out, "\n| %s | |\n|---|---|\n", strings.TrimSuffix(column, ":"))
		for _, entry := range entries {
			fmt.Fprintf(&out, "| %s | %s |\n", markdownEscapes.Replace(term(entry.Term)), markdownEscapes.Replace(entry.Text))
		}
	}
	code := func(text string) string { return "`" + text + "`" }
	help.Walk(root, func(cmd *cobra.Command) {
		page := help.Of(cmd, msg.English)
		fmt.Fprintf(&out, "\n## %s\n\n", cmd.CommandPath())
		for _, paragraph := range page.About {
			if strings.HasPrefix(paragraph, " ") {
				paragraph = "  " + paragraph
			}
			out.WriteString(paragraph + "\n")
		}
		fmt.Fprintf(&out, "\n```text\n%s\n```\n", strings.Join(page.Usage, "\n"))
		if len(page.Examples) > 0 {
			fmt.Fprintf(&out, "\nFor example:\n\n```text\n%s\n```\n", strings.Join(page.Examples, "\n"))
		}
		for _, section := range page.Commands {
			table(section.Title, section.Entries, func(name string) string {
				return fmt.Sprintf("[`%s`](#%s-%s)", name, strings.ReplaceAll(cmd.CommandPath(), " ", "-"), name)
			})
		}
		sections, asRun := flagsOf(cmd, page)
		for _, section := range sections {
			table(section.Title, section.Entries, code)
		}
		if asRun {
			out.WriteString("\nIt also takes [the flags of a run](#snipe).\n")
		}
	})
	for _, section := range appendix {
		fmt.Fprintf(&out, "\n## %s\n", section.Title)
		table("", section.Entries, code)
	}
	return out.String()
}
