// Package demo is what `snipe daemon --demo` shows: jobs for the sandbox, and made-up things that a sandbox
// cannot give in a few seconds: weeks of history, last month's runs and a busy lab.
package demo

import (
	_ "embed" // the jobs' script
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

// Prepare gives an application on a sandbox a past and a schedule, and writes a project into dir. It returns the jobs to start.
func Prepare(a *app.App, dir string) ([]job.Job, error) {
	env, err := a.Env()
	if err != nil {
		return nil, err
	}
	past := Past{Account: "sandbox", Until: env.Now(), Random: env.Random}
	if err := past.Record(env.Ledger); err != nil {
		return nil, err
	}
	jobs, nightly, err := writeJobs(dir)
	if err != nil {
		return nil, err
	}
	nightly.Config, nightly.Added = a.ConfigPath(), env.Now()
	return jobs, schedule.FolderIn(env.Ledger.Home()).Add(nightly)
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
