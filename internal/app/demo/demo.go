// Package demo is what `snipe daemon --demo` shows: jobs for the sandbox, and made-up things that a sandbox
// cannot give in a few seconds: weeks of history, last month's runs and a busy lab.
package demo

import (
	"cmp"
	_ "embed" // the jobs' script
	"fmt"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/app"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/model/job"
)

// SoldOut is the model that the sandbox is to have none of, so that one job keeps hunting.
const SoldOut = "A100-PCIE-40GB"

//go:embed train.sh
var script []byte

// Prepare gives an application on a sandbox a past, saved jobs and a schedule, and writes a project into dir. It returns the work to start.
func Prepare(a *app.App, dir string) ([]app.Work, error) {
	jobs, nightly, err := writeJobs(dir)
	if err = cmp.Or(err, saveJobs(a.ConfigPath(), dir)); err != nil {
		return nil, err
	}
	env, err := a.Env()
	if err != nil {
		return nil, err
	}
	past := Past{Account: "sandbox", Until: env.Now(), Random: env.Random}
	if err := past.Record(env.Ledger); err != nil {
		return nil, err
	}
	cfg, err := a.Config()
	if err != nil {
		return nil, err
	}
	sweep, trials, err := cfg.SavedJob("learning-rate")
	work := []app.Work{{Job: sweep, Trials: trials}}
	for _, j := range jobs {
		work = append(work, app.Work{Job: j})
	}
	nightly.Config, nightly.Added = a.ConfigPath(), env.Now()
	return work, cmp.Or(err, schedule.FolderIn(env.Ledger.Home()).Add(nightly))
}

// saveJobs adds a job and a sweep to the sandbox's configuration.
func saveJobs(config, dir string) error {
	text, err := os.ReadFile(config)
	if err != nil {
		return err
	}
	return os.WriteFile(config, fmt.Appendf(text, `jobs:
  baseline: {type: 4090, workdir: %[1]q, budget: 5, max_time: 1h, hold: 0, command: sh train.sh 60}
  learning-rate: {type: 3090, workdir: %[1]q, budget: 10, machines: 2, metric: loss, param: {pace: [1, 2, 4, 8]}, command: sh train.sh 12}
`, dir), 0o600)
}

// writeJobs writes a project into dir. It returns jobs for the sandbox, which succeed, fail, hunt and run on, and a schedule.
func writeJobs(dir string) (jobs []job.Job, nightly *schedule.Schedule, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "train.sh"), script, 0o600); err != nil {
		return nil, nil, err
	}
	for _, line := range []string{
		"--name nightly --type 4090 --until 08:00 -- sh train.sh 600",
		"--name evaluate --type 3090 -- sh train.sh 3",
		"--name big-batch --type 5090 -- sh train.sh 2 fail",
		"--name pretrain --type " + SoldOut + " --gpus 4 -- sh train.sh 600",
		"--name finetune --type 4090 --gpus 2 -- sh train.sh 7200",
	} {
		draft, err := job.Parse("--workdir . --checkpoint out --store bucket --every 5s --hold 0 " + line)
		if err == nil {
			err = draft.Settle(dir, os.LookupEnv)
		}
		if err != nil {
			return nil, nil, err
		}
		jobs = append(jobs, draft.Job)
	}
	nightly = &schedule.Schedule{Name: jobs[0].Name, Cron: "0 1 * * *", Job: jobs[0]}
	return jobs[1:], nightly, nightly.Settle()
}
