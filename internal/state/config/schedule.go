package config

import (
	"github.com/goccy/go-yaml/ast"

	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/model/job"
)

// Schedule is an entry of `schedules:`. Its time zone and until outrank its job's.
type Schedule struct {
	Cron     yamlfile.Scalar `yaml:"cron"`
	Timezone yamlfile.Values `yaml:"timezone"`
	Until    yamlfile.Values `yaml:"until"`
	Window   Duration        `yaml:"window"`
	Job      JobRef          `yaml:"job"`
}

// JobRef is a job file's path, or the keys themselves.
type JobRef struct {
	File string
	Keys job.Keys
}

// UnmarshalYAML implements [yaml.NodeUnmarshaler].
func (r *JobRef) UnmarshalYAML(node ast.Node) error {
	if _, inline := node.(ast.MapNode); inline {
		return yamlfile.DecodeNode(node, &r.Keys)
	}
	var path yamlfile.Scalar
	err := path.UnmarshalYAML(node)
	r.File = path.Text
	return err
}

// Schedules returns the file's schedules by name.
func (c *Config) Schedules() map[string]Schedule { return c.file.Schedules }
