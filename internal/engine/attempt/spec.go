package attempt

import (
	"cmp"
	"path"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
)

// Spec returns the part of an attempt's spec that is the same on every machine. kind is the sort of lease that it is for.
func (w *Work) Spec(number int, kind model.Lease) (spec protocol.Spec, err error) {
	run := w.run
	j := &run.Job
	spec = protocol.Spec{
		Origin: w.Store.Origin(number), Command: j.Command, Script: j.Script, Setup: j.Setup, Env: j.Env, DoneFile: j.DoneFile,
		Checkpoint: j.Checkpoint, Output: j.Output, StoreName: j.Store, Every: j.Every, Resume: run.Resume,
		Generations: j.Keep, ResumeCommand: j.ResumeCommand, Restarts: j.Restarts, CountsWork: j.HasDeadline(), Prepares: j.Up != nil,
		Install: j.Install, Caches: j.Caches, Mainland: j.Mainland, Trials: j.Trials, Report: j.Report,
	}
	spec.Resume.Again, spec.Resume.Saved = run.LastWorked() != nil, run.HasSaved()
	for _, a := range run.Attempts {
		spec.Restarts -= a.Restarts
	}
	if j.AutoEvery && w.Uploads.Spared().Checkpoint != "" && j.Store != "" {
		spec.MeanLife = w.meanLife(kind)
		spec.Every = protocol.BestInterval(w.SaveTime(usualSaveTime), spec.MeanLife)
	}
	spec.Store, err = w.Store.Config()
	return spec, err
}

// Dir is the job's folder on a machine.
func (w *Work) Dir(facts protocol.Facts) string {
	switch run := w.run; {
	case run.Job.RemoteDir != "":
		return facts.Resolve(run.Job.RemoteDir)
	case run.Job.Workdir != "":
		return facts.Resolve(path.Join("snipe", cmp.Or(run.Job.Folder, run.Name)))
	}
	return facts.DataDir
}
