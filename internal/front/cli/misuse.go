package cli

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// This file says in the catalogue's words what cobra refused.

func badUsage(cmd *cobra.Command, detail error) error {
	return msg.BadUsage.With("detail", detail, "command", cmd.CommandPath())
}

// explainFlag is cobra's flag error function.
func explainFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if words := cmd.Flags().Args(); len(words) > 0 && !cmd.HasParent() { // the flag belongs to those words
			return unknownCommand(cmd, words[0])
		}
		if letters := unknown.GetSpecifiedShortnames(); letters != "" {
			return badUsage(cmd, unknownFlag(cmd, "-"+letters))
		}
		return badUsage(cmd, unknownFlag(cmd, "--"+unknown.GetSpecifiedName()))
	}
	if malformed, ok := errors.AsType[*pflag.InvalidSyntaxError](err); ok {
		return badUsage(cmd, unknownFlag(cmd, malformed.GetSpecifiedFlag()))
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return badUsage(cmd, msg.FlagLacksValue.With("flag", "--"+bare.GetFlag().Name))
	}
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return badUsage(cmd, err)
	}
	flag, detail := "--"+invalid.GetFlag().Name, invalid.Unwrap()
	switch {
	case invalid.GetFlag().Value.Type() == "bool":
		return badUsage(cmd, msg.FlagTakesNoValue.With("flag", flag))
	case invalid.GetFlag().Value.Type() == "stringToString":
		detail = msg.WantPair.With()
	case errors.Is(detail, strconv.ErrSyntax):
		detail = msg.WantCount.With()
	case errors.Is(detail, strconv.ErrRange):
		detail = msg.NumberTooLarge.With()
	}
	return badUsage(cmd, msg.BadFlagValue.With("flag", flag, "value", invalid.GetValue(), "detail", detail))
}

func unknownFlag(cmd *cobra.Command, typed string) error {
	typed, _, _ = strings.Cut(typed, "=") // the value may be a secret
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, "--"+flag.Name)
		}
	})
	word := strings.ToLower(strings.TrimLeft(typed, "-"))
	// --price is further from --max-price than from --time, but is a part of it.
	if whole := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, word) }); len(whole) > 0 && len(word) > 2 {
		names = whole
	}
	return msg.UnknownFlag.With("flag", typed, "near", suggest.Near("--"+word, names))
}

// explainArguments explains a command line whose flags were parsed.
func explainArguments(cmd *cobra.Command, err error) error {
	args := cmd.Flags().Args()
	if cmd.ValidateArgs(args) != nil {
		switch {
		case len(args) == 0:
			return badUsage(cmd, msg.ArgumentMissing.With("usage", cmd.UseLine()))
		case cmd.HasSubCommands():
			return badUsage(cmd, unknownSubcommand(cmd, args[0]))
		}
		return badUsage(cmd, msg.ArgumentsSurplus.With("usage", cmd.UseLine()))
	}
	return badUsage(cmd, cmp.Or(checkRequired(cmd), err))
}

func checkRequired(cmd *cobra.Command) error {
	var missing []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil && !flag.Changed {
			missing = append(missing, "--"+flag.Name)
		}
	})
	if missing == nil {
		return nil
	}
	return msg.FlagsRequired.With("command", cmd.CommandPath(), "flags", missing)
}

// otherToolsWords are what other programs call snipe's commands.
var otherToolsWords = map[string]string{
	"exec": "run", "launch": "run", "submit": "run", "ls": "status", "list": "status", "ps": "status",
	"kill": "stop", "cancel": "stop", "attach": "resume", "download": "fetch", "setup": "init", "shell": "ssh",
}

// unknownCommand takes a word that is no typo for the start of a job's command.
func unknownCommand(root *cobra.Command, word string) error {
	shells := []string{"sh", "bash", "zsh"} // they are a letter or two from ssh
	if meant := cmp.Or(otherToolsWords[word], suggest.Typo(word, subcommandNames(root))); meant != "" && !slices.Contains(shells, word) {
		return msg.UnknownCommand.With("word", word, "near", meant)
	}
	return msg.JobNeedsDash.With("word", word)
}

func unknownSubcommand(cmd *cobra.Command, word string) error {
	return msg.UnknownSubcommand.With("command", cmd.CommandPath(), "word", word, "near", suggest.Near(word, subcommandNames(cmd)))
}

func subcommandNames(cmd *cobra.Command) (names []string) {
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			names = append(names, sub.Name())
		}
	}
	return names
}
