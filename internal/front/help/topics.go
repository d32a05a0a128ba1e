package help

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// topic is a help page that belongs to no command.
type topic struct {
	name, title string
	entries     []topicEntry
}

type topicEntry struct {
	term string
	text *msg.Template
}

var topics = []topic{
	{"bills", "If you fear a bill:", []topicEntry{
		{"snipe machines", msg.TopicSeeMachines}, {"snipe stop --all", msg.TopicStopAll}, {"snipe instances", msg.TopicSeeInstances},
		{"snipe fetch RUN", msg.TopicFetch}, {"snipe clean", msg.TopicClean}, {"snipe cost", msg.TopicCost},
	}},
	{"environment", "Environment variables:", []topicEntry{
		{"SNIPE_CONFIG", msg.TopicConfig}, {"SNIPE_HOME", msg.TopicHome}, {"SNIPE_LANG", msg.TopicLang}, {"SNIPE_LISTEN", msg.TopicListen},
		{"SNIPE_AGENT", msg.TopicAgent}, {"NO_COLOR", msg.TopicNoColor},
	}},
	{"exit-status", "Exit status:", []topicEntry{
		{"0", msg.TopicSuccess}, {fmt.Sprint(msg.StatusUsage), msg.TopicUsage}, {fmt.Sprint(msg.StatusGaveUp), msg.TopicGaveUp},
		{fmt.Sprint(msg.StatusFailed), msg.TopicFailed}, {fmt.Sprint(msg.StatusInterrupted), msg.TopicInterrupted},
	}},
}

// allCommands is the topic that lists every command.
const allCommands = "commands"

// TopicNames lists what `snipe help` takes besides a command.
func TopicNames() []string {
	names := []string{allCommands}
	for _, t := range topics {
		names = append(names, t.name)
	}
	return names
}

// Topics returns the topics as sections, for the manual. The list of commands is not among them.
func Topics(lang msg.Lang) []Section {
	sections := make([]Section, len(topics))
	for i, t := range topics {
		sections[i].Title = phrase(t.title, lang)
		for _, entry := range t.entries {
			sections[i].Entries = append(sections[i].Entries, Entry{entry.term, entry.text.With().In(lang)})
		}
	}
	return sections
}

// Topic returns the page of that name, if there is one.
func Topic(root *cobra.Command, name string, lang msg.Lang) (_ Page, found bool) {
	if name == allCommands {
		whole := Of(root, lang)
		return Page{Commands: whole.Commands, Footer: whole.Footer}, true
	}
	at := slices.IndexFunc(topics, func(t topic) bool { return t.name == name })
	if at < 0 {
		return Page{}, false
	}
	return Page{Commands: Topics(lang)[at : at+1]}, true
}
