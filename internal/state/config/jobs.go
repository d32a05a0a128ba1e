package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/model/params"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// JobNames lists the saved jobs.
func (c *Config) JobNames() []string { return slices.Sorted(maps.Keys(c.file.Jobs)) }

// SavedJob returns an entry of `jobs:`, settled. trials are set if it is a sweep.
func (c *Config) SavedJob(name string) (_ job.Job, trials []params.Values, err error) {
	ref, err := find(c, "jobs", c.file.Jobs, name)
	if err != nil {
		return job.Job{}, nil, err
	}
	draft := job.NewDraft()
	dir, err := c.ApplyJob(draft, ref)
	if err == nil && draft.Sweep.HasParams() {
		err = draft.BecomeSweep()
	}
	if err = cmp.Or(err, draft.Apply(c.Defaults(), c.Path)); err != nil {
		return job.Job{}, nil, err
	}
	if draft.Machine != "" { // a saved job would lack the flags that the named machine remembers
		return job.Job{}, nil, msg.FlagsClash.With("a", "jobs."+name, "b", "--machine")
	}
	draft.Name = cmp.Or(draft.Name, name)
	if err = draft.Settle(dir, c.LookupEnv); err == nil && draft.Sweep.HasParams() {
		trials, err = draft.SettleSweep()
	}
	return draft.Job, trials, err
}

// ApplyJob gives a draft the keys that an entry has or names. It returns the folder that the job is asked for in.
func (c *Config) ApplyJob(draft *job.Draft, ref JobRef) (dir string, err error) {
	if ref.File == "" {
		return filepath.Dir(c.Path), draft.Apply(ref.Keys, c.Path)
	}
	file := c.localPath(ref.File)
	return filepath.Dir(file), draft.ApplyFile(file)
}
