package config

import (
	"maps"
	"slices"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
)

// The callers that are no channel of the file's. ScannedBot is the channel that `snipe notify feishu` makes.
const (
	Page       = "page"
	Assistant  = "mcp"
	ScannedBot = "feishu-app"
)

// Rights are what the page, a chat channel or a coding assistant may do. A nil field is no restriction.
type Rights struct {
	Spend             *bidding.Money
	Accounts, Folders []string
}

type rights struct {
	Spend    *amount  `yaml:"spend"`
	Accounts []string `yaml:"accounts"`
	Folders  []string `yaml:"folders"`
}

// Rights returns a caller's.
func (c *Config) Rights(caller string) Rights {
	entry := c.file.Rights[caller]
	resolved := Rights{Spend: (*bidding.Money)(entry.Spend), Accounts: entry.Accounts, Folders: slices.Clone(entry.Folders)}
	for i, folder := range resolved.Folders {
		resolved.Folders[i] = c.localPath(folder)
	}
	return resolved
}

// checkRights refuses a caller's name that is misspelt, which would leave that caller without restrictions.
func (c *Config) checkRights() error {
	callers := append(c.ChannelNames(), Page, Assistant, ScannedBot)
	for _, name := range slices.Sorted(maps.Keys(c.file.Rights)) {
		if err := suggest.OneOf(name, callers); err != nil {
			return yamlfile.At(c.outline.Find("rights", name).Line, "rights", err)
		}
	}
	return nil
}
