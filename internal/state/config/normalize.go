package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/notifier"
	"github.com/gpu-snipe/snipe/provider"
)

// This file reads the configuration's words however they were typed, and finds the keys that would do nothing.

// The kinds of account and of store that some keys are for.
const (
	market  = "market"
	server  = "host"
	cluster = "cluster"
)

// keysAreFor says which kinds of entry each key is for. It leaves out keep_alive and when_idle, which the daemon checks.
var keysAreFor = map[string]map[string][]string{
	"accounts": {
		"token": {market}, "base_url": {market}, "rate": {market}, "image": {market}, "shutdown_command": {market}, "options": {market},
		"ssh_key": {market, server, cluster}, "hosts": {server}, "host": {server, cluster}, "password": {server, cluster},
		"dir": {Local, server, cluster}, "monitor": {Local, server}, "idle_for": {Local, server},
		"queue": {cluster}, "partition": {cluster}, "cpus": {cluster}, "time": {cluster}, "directives": {cluster},
		"profile": {cluster}, "request_gpus": {cluster}, "poll": {cluster},
	},
	"stores": {
		"endpoint": {"s3"}, "region": {"s3"}, "access_key": {"s3"}, "secret_key": {"s3"}, "session_token": {"s3"},
		"password": {"sftp"}, "ssh_key": {"sftp"}, "host_key": {"sftp"},
	},
}

// entryID is a section and a name in it.
type entryID [2]string

// read decodes the file. A mistake that lies within one entry is kept for when that is used, so that it hinders nothing else.
func (c *Config) read(path string, drivers provider.Registry) error {
	data, err := yamlfile.Read(path)
	if err == nil {
		c.outline, err = yamlfile.DecodeOutlined(data, &c.file)
	}
	if err != nil {
		return err
	}
	c.mistakes = map[entryID]error{}
	for name, entry := range c.file.Accounts {
		c.mistakes[entryID{"accounts", name}] = c.normalizeAccount(name, &entry, drivers)
		c.file.Accounts[name] = entry
	}
	for name, entry := range c.file.Notify {
		c.mistakes[entryID{"notify", name}] = c.normalizeChannel(name, &entry)
		c.file.Notify[name] = entry
	}
	for name, entry := range c.file.Stores {
		if scheme, _, _ := strings.Cut(strings.ToLower(entry.URL), "://"); slices.Contains([]string{"s3", "sftp", "file"}, scheme) {
			c.mistakes[entryID{"stores", name}] = c.idleKey("stores", name, scheme, scheme+"://")
		}
	}
	return cmp.Or(c.checkRates(), c.checkLimits(), c.checkRights())
}

// Locate gives a mistake the file and the line of a key, or else of its entry.
func (c *Config) Locate(section, name, key string, cause error) error {
	line := cmp.Or(c.outline.Find(section, name, key).Line, c.outline.Find(section, name).Line)
	if cause == nil || line == 0 {
		return cause
	}
	return msg.BadKey.With("file", c.Path, "line", line, "key", key, "detail", cause)
}

func (c *Config) normalizeAccount(name string, a *Account, drivers provider.Registry) error {
	driver, found := drivers.Find(a.Provider)
	if !found { // a plug-in's name may have capitals
		a.Provider = units.Word(a.Provider)
		driver, found = drivers.Find(a.Provider)
	}
	a.Hosts, a.KeepAlive.Names = strings.Fields(strings.Join(splitNames(a.Hosts), " ")), splitNames(a.KeepAlive.Names)
	if !driver.AnyOptions {
		for _, key := range slices.Sorted(maps.Keys(a.Options)) {
			value := a.Options[key]
			delete(a.Options, key)
			if other, twice := a.Options[yamlfile.Fold(key)]; twice {
				return c.Locate("accounts", name, "options", msg.GivenTwice.With("other", other.Line))
			}
			a.Options[yamlfile.Fold(key)] = value
		}
	}

	kind := market
	switch {
	case a.Provider == "":
		return c.Locate("accounts", name, "provider", msg.ProviderMissing.With("near", suggest.Near(name, append(drivers.Names(), server))[0]))
	case a.Provider == Local || a.Provider == server:
		kind = a.Provider
	case !found: // reported when the account is opened, since a plug-in may yet be installed
		return nil
	case driver.OpenScheduler != nil:
		kind = cluster
	}
	return cmp.Or(c.idleKey("accounts", name, kind, a.Provider), c.checkValues(name, a))
}

var (
	// shellVariable is $NAME as the shells write it, which would be sent to the market as it stands.
	shellVariable = regexp.MustCompile(`^(\$(env:)?[A-Z_][A-Z\d_]*|%\w+%)$`)
	windowsDrive  = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
)

// checkValues refuses what an account's types let through.
func (c *Config) checkValues(name string, a *Account) error {
	switch {
	case a.Queue != "" && a.Partition != "":
		return c.Locate("accounts", name, "partition", msg.GivenTwice.With("other", c.outline.Find("accounts", name, "queue").Line))
	case shellVariable.MatchString(a.Token):
		return c.Locate("accounts", name, "token", msg.WantBraces.With("example", "${NAME}"))
	case a.CPUs < 0:
		return c.Locate("accounts", name, "cpus", msg.WantPositive.With())
	case a.Provider != Local && windowsDrive.MatchString(a.Dir):
		return c.Locate("accounts", name, "dir", msg.PathIsRemote.With())
	}
	return nil
}

// idleKey refuses a key that is for other kinds of entry.
func (c *Config) idleKey(section, name, kind, what string) error {
	for _, key := range slices.Sorted(maps.Keys(c.outline.Find(section, name).Keys)) {
		if kinds, bound := keysAreFor[section][yamlfile.Fold(key)]; bound && !slices.Contains(kinds, kind) {
			return c.Locate(section, name, key, msg.IdleKey.With("what", what))
		}
	}
	return nil
}

func (c *Config) normalizeChannel(name string, entry *channel) error {
	entry.Allow = splitNames(entry.Allow)
	none := entry.Events != nil && len(entry.Events) == 0 // an empty list would be taken to mean all events
	// The error for a wrong kind quotes it, and a missing comma may have run the secret into it. Quotable guards against that.
	entry.Kind, entry.Events = suggest.Quotable(units.Word(entry.Kind)), splitNames(entry.Events)
	if err := suggest.OneOf(entry.Kind, notifier.Kinds()); err != nil && entry.Kind != "" {
		return c.Locate("notify", name, "kind", err)
	} else if none {
		return c.Locate("notify", name, "events", msg.NoValue.With())
	}
	for i, event := range entry.Events {
		entry.Events[i] = yamlfile.Fold(event)
		if err := suggest.OneOf(entry.Events[i], chat.Events); err != nil {
			return c.Locate("notify", name, "events", err)
		}
	}
	return nil
}

func splitNames(items []string) (names []string) {
	for _, item := range items {
		names = append(names, units.Names(item)...)
	}
	return names
}
