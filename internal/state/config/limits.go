package config

import (
	"cmp"

	"github.com/goccy/go-yaml/ast"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Limits hold across all runs. A zero field is no limit.
type Limits struct {
	// Monthly is the most that a calendar month may cost.
	Monthly bidding.Money
	// Machines is the most rentals that may be on at once.
	Machines int
}

type limits struct {
	Monthly  amount `yaml:"monthly"`
	Machines *int   `yaml:"machines"`
}

// amount is money in the file.
type amount bidding.Money

// UnmarshalYAML implements [yaml.NodeUnmarshaler].
func (a *amount) UnmarshalYAML(node ast.Node) error {
	parsed, err := bidding.ParseMoney(node.GetToken().Value)
	*a = amount(parsed)
	return err
}

// Limits returns the limits across all runs.
func (c *Config) Limits() Limits {
	return Limits{Monthly: bidding.Money(c.file.Limits.Monthly), Machines: *cmp.Or(c.file.Limits.Machines, new(0))}
}

// checkLimits refuses 0 machines, which could be read as none or as any number.
func (c *Config) checkLimits() error {
	if n := c.file.Limits.Machines; n != nil && *n < 1 {
		return yamlfile.At(c.outline.Find("limits", "machines").Line, "machines", msg.WantPositive.With())
	}
	return nil
}
