package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/home"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
)

type channel struct {
	URL     string   `yaml:"url"`
	Kind    string   `yaml:"kind"`
	Secret  string   `yaml:"secret"`
	To      string   `yaml:"to"`
	Keyword string   `yaml:"keyword"`
	Command []string `yaml:"command"`
	Events  []string `yaml:"events"`
	PerDay  uint16   `yaml:"per_day"`
}

// Channels resolves names and URLs. None at all means every configured channel.
func (c *Config) Channels(refs []string) ([]chat.Channel, error) {
	if len(refs) == 0 {
		refs = slices.Sorted(maps.Keys(c.file.Notify))
	}
	var channels []chat.Channel
	for _, ref := range refs {
		name, entry := "--notify", channel{URL: ref}
		var err error
		// Whatever looks like an address is never echoed as an unknown name: it is a secret.
		if !strings.ContainsAny(ref, "/?$") && !notifier.IsKey(ref) {
			name = ref
			if entry, err = find(c, "notify", c.file.Notify, ref); err != nil {
				return nil, err
			}
		}
		if err := c.expand("notify."+name, &entry.URL, &entry.Secret, &entry.To); err != nil {
			return nil, err
		}
		resolved, err := entry.resolve(name)
		if err != nil {
			return nil, msg.BadChannel.With("channel", name, "detail", err)
		}
		channels = append(channels, resolved)
	}
	return channels, nil
}

func (entry channel) resolve(name string) (chat.Channel, error) {
	for _, event := range entry.Events {
		if !slices.Contains(chat.Events, event) {
			return chat.Channel{}, fmt.Errorf("the event %q is not one of %s", event, strings.Join(chat.Events, ", "))
		}
	}
	config := notifier.Config{URL: entry.URL, Kind: entry.Kind, Secret: entry.Secret, To: entry.To, Keyword: entry.Keyword, Command: slices.Clone(entry.Command)}
	if len(config.Command) > 0 {
		config.Command[0] = home.Expand(config.Command[0])
	}
	_, err := notifier.New(config)
	return chat.Channel{Name: name, Config: config, Events: entry.Events, PerDay: int(entry.PerDay)}, err
}
