package config

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/home"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/login"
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
	PerDay  uint32   `yaml:"per_day"`
	Allow   []string `yaml:"allow"`
}

// Channels resolves names and URLs. None at all means every configured channel.
// It returns the valid ones beside the first error, so that one wrong channel does not silence the rest.
func (c *Config) Channels(refs []string) (channels []chat.Channel, first error) {
	if len(refs) == 0 {
		refs = c.ChannelNames()
	}
	for i, ref := range refs {
		if slices.Contains(refs[:i], ref) {
			continue
		}
		if resolved, err := c.channel(ref); err == nil {
			channels = append(channels, resolved)
		} else if first == nil {
			first = err
		}
	}
	return channels, first
}

func (c *Config) channel(ref string) (resolved chat.Channel, err error) {
	name, entry := "--notify", channel{URL: ref}
	// Whatever looks like an address or a token is never echoed as an unknown name: it is a secret.
	if _, named := c.file.Notify[ref]; named || !strings.ContainsAny(ref, "/?$:") && !notifier.IsKey(ref) {
		name = ref
		if entry, err = find(c, "notify", c.file.Notify, ref); err != nil {
			return resolved, err
		}
	}
	if err := c.expand("notify."+name, &entry.URL, &entry.Secret, &entry.To); err != nil {
		return resolved, err
	}
	if resolved, err = entry.resolve(name, filepath.Dir(c.Path)); err != nil {
		return resolved, msg.BadChannel.With("channel", name, "detail", err)
	}
	return resolved, nil
}

// resolve takes a command's relative path to start at dir: a daemon or a resumed run may be anywhere.
func (entry channel) resolve(name, dir string) (chat.Channel, error) {
	config := notifier.Config{URL: entry.URL, Kind: entry.Kind, Secret: entry.Secret, To: entry.To, Keyword: entry.Keyword, Command: slices.Clone(entry.Command)}
	if len(config.Command) > 0 {
		program := home.Expand(config.Command[0])
		if filepath.Base(program) != program && !filepath.IsAbs(program) {
			program = filepath.Join(dir, program)
		}
		if _, err := exec.LookPath(program); err != nil {
			return chat.Channel{}, fmt.Errorf("%w: `command` is a list, of a program and then its arguments", err)
		}
		config.Command[0] = program
	}
	opened, err := notifier.New(config)
	if err == nil && len(entry.Allow) > 0 && !slices.Contains(chat.ListeningKinds, opened.Kind()) {
		err = msg.CannotListen.With("kind", opened.Kind())
	}
	return chat.Channel{Name: name, Config: config, Events: entry.Events, PerDay: int(entry.PerDay), Buttons: len(entry.Allow) > 0}, err
}

// AllowedSenders returns the ids of those whose commands a channel takes.
func (c *Config) AllowedSenders(channel string) []string { return c.file.Notify[channel].Allow }

// UseBots adds the channels of the bots that were set up by a scan. An entry of the same name in the file outranks one.
func (c *Config) UseBots(store login.Bots) error {
	bots, err := store.All()
	c.botsPath = store.Path
	for name, bot := range bots {
		if c.file.Notify == nil {
			c.file.Notify = map[string]channel{}
		}
		if _, taken := c.file.Notify[name]; !taken {
			c.file.Notify[name] = channel{URL: bot.URL, Kind: bot.Kind, Secret: bot.Secret, To: bot.Owner, Allow: []string{bot.Owner}}
		}
	}
	return err
}

// BotsPath is the file that [Config.UseBots] read.
func (c *Config) BotsPath() string { return c.botsPath }

// ChannelNames lists the channels.
func (c *Config) ChannelNames() []string { return slices.Sorted(maps.Keys(c.file.Notify)) }
