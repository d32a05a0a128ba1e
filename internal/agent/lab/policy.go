package lab

import (
	"errors"
	"io/fs"
	"time"

	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Policy is a machine's house rules. The zero value has none.
type Policy struct {
	// MaxRun is the longest that a job holds its cards before it queues again; it is told Warn earlier.
	MaxRun, Warn time.Duration
	CardsPerUser int
	// Priority ranks users. It counts before a request's own.
	Priority map[string]int
	// IdleAfter is how long memory may be held at low load before that is pointed out.
	IdleAfter time.Duration
	// BetweenRuns is how long a named machine's cards are held for its user's next run.
	BetweenRuns time.Duration
}

// loadPolicy reads a policy file, which need not exist.
func loadPolicy(path string) (Policy, error) {
	policy, err := parsePolicy(yamlfile.Read(path))
	if err != nil {
		return policy, msg.BadFile.With("file", path, "detail", err)
	}
	return policy, nil
}

func parsePolicy(data []byte, err error) (Policy, error) {
	var file struct {
		Version      int             `yaml:"version"`
		MaxRun       yamlfile.Scalar `yaml:"max_run"`
		Warn         yamlfile.Scalar `yaml:"warn"`
		IdleAfter    yamlfile.Scalar `yaml:"idle_after"`
		BetweenRuns  yamlfile.Scalar `yaml:"between_runs"`
		CardsPerUser uint16          `yaml:"cards_per_user"`
		Priority     map[string]int  `yaml:"priority"`
	}
	if err == nil {
		err = yamlfile.Decode(data, &file)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if file.Version > 1 {
		err = msg.OtherVersion.With("version", 1)
	}
	duration := func(value yamlfile.Scalar, fallback time.Duration) time.Duration {
		if value.Line == 0 {
			return fallback
		}
		d, parseErr := units.Duration(value.Text)
		if parseErr != nil && err == nil {
			err = yamlfile.At(value.Line, "", parseErr)
		}
		return d
	}
	policy := Policy{CardsPerUser: int(file.CardsPerUser), Priority: file.Priority}
	policy.MaxRun, policy.IdleAfter = duration(file.MaxRun, 0), duration(file.IdleAfter, time.Hour)
	policy.BetweenRuns = duration(file.BetweenRuns, 2*time.Minute)
	policy.Warn = min(duration(file.Warn, min(policy.MaxRun/10, time.Hour)), policy.MaxRun)
	return policy, err
}
