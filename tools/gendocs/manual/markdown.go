// Package manual writes the command reference and the man page. The program does not import it.
package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/front/help"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// flagsOf returns the flags that a command's part lists, and whether it also takes a run's, which are listed once.
func flagsOf(cmd *cobra.Command, page help.Page) (sections []help.Section, asRun bool) {
	if !cmd.HasParent() {
		return append(page.Flags, page.Global), false
	}
	return page.Flags[:min(1, len(page.Flags))], len(page.Flags) > 1
}

var markdownEscapes = strings.NewReplacer("|", `\|`, "<", `\<`, "*", `\*`)

// ReferenceFiles names the command reference in each language.
var ReferenceFiles = map[msg.Lang]string{msg.English: "commands.md", msg.Chinese: "commands.zh-CN.md"}

// referenceWords are the reference's own.
var referenceWords = map[msg.Lang]struct{ head, meaning, examples, asRun string }{
	msg.English: {"# Commands\n\n`task docs` writes this page from the code. `snipe help` says the same.\n", "Meaning", "For example:", "It also takes [the flags of a run](#snipe)."},
	msg.Chinese: {"# 命令\n\n本页由 `task docs` 从代码生成，内容与 `snipe help` 相同。\n", "说明", "例如：", "它还接受[运行的全部参数](#snipe)。"},
}

// Markdown returns the command reference. It translates the commands, which must be in English.
func Markdown(root *cobra.Command, lang msg.Lang) string {
	help.Translate(root, lang)
	var out strings.Builder
	words := referenceWords[lang]
	out.WriteString(words.head)
	table := func(column string, entries []help.Entry, term func(string) string) {
		fmt.Fprintf(&out, "\n| %s | %s |\n|---|---|\n", strings.TrimRight(column, ":："), words.meaning)
		for _, entry := range entries {
			fmt.Fprintf(&out, "| %s | %s |\n", markdownEscapes.Replace(term(entry.Term)), markdownEscapes.Replace(entry.Text))
		}
	}
	code := func(text string) string { return "`" + text + "`" }
	help.Walk(root, func(cmd *cobra.Command) {
		page := help.Of(cmd, lang)
		fmt.Fprintf(&out, "\n## %s\n\n", cmd.CommandPath())
		for _, paragraph := range page.About {
			if strings.HasPrefix(paragraph, " ") {
				paragraph = "  " + paragraph
			}
			out.WriteString(paragraph + "\n")
		}
		fmt.Fprintf(&out, "\n```text\n%s\n```\n", strings.Join(page.Usage, "\n"))
		if len(page.Examples) > 0 {
			fmt.Fprintf(&out, "\n%s\n\n```text\n%s\n```\n", words.examples, strings.Join(page.Examples, "\n"))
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
			fmt.Fprintf(&out, "\n%s\n", words.asRun)
		}
	})
	for _, section := range help.Topics(lang) {
		fmt.Fprintf(&out, "\n## %s\n", strings.TrimRight(section.Title, ":："))
		table("", section.Entries, code)
	}
	return out.String()
}
