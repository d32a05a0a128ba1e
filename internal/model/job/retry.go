package job

import (
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Again returns the job of an earlier run, for a new one. private is what has been kept of its secrets, or nil.
func (j *Job) Again(run string, private *Private) (again Job, err error) {
	again = j.Clone()
	again.StopAt, again.DueAt, again.Extended, again.Firing, again.Caller, again.Private = time.Time{}, time.Time{}, 0, Firing{}, Caller{}, Private{}
	if j.Machine != "" { // the run was aimed at the name's instance, which may be another by now
		again.On, again.Instances, again.After = nil, nil, ""
	}
	switch {
	case private != nil:
		again.Env, again.Notify = private.Env, private.Notify
	case !j.NoSecrets:
		return again, msg.SecretsNotKept.With("run", run)
	}
	if j.ScriptFile != "" {
		if again.Script, err = readScript(j.ScriptFile); err != nil {
			return again, msg.BadFile.With("file", j.ScriptFile, "detail", err)
		}
	}
	return again, nil
}

// HasSecrets reports whether the job has variables or channels, which stay out of the ledger.
func (p *Private) HasSecrets() bool { return len(p.Env)+len(p.Notify) > 0 }
