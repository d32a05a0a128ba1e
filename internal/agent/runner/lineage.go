package runner

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// lineageRecord says which files in a checkpoint folder on this machine are a run's own. It outlasts the attempt and the run.
type lineageRecord struct {
	// Runs are the ids of the runs that have carried on from one another there.
	Runs []string `json:"runs"`
	// Folder is that of the attempt that last started the job. Within one, no files are sent to the machine again.
	Folder  protocol.Folder     `json:"folder"`
	Foreign *checkpoint.Foreign `json:"foreign"`
}

// recordPath is outside the checkpoint folder, because some trainers refuse to start in one that is not empty.
func (a *attempt) recordPath(name string, source checkpoint.Source) string {
	key := sha256.Sum256([]byte(name + "\n" + filepath.Join(source.Dir, source.Pattern)))
	return filepath.Join(a.folder.Root(), "lineage", fmt.Sprintf("%x.json", key[:12]))
}

// readLineage returns a record with no runs if there is none to be read.
func readLineage(path string) lineageRecord {
	var record lineageRecord
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &record) != nil || record.Foreign == nil {
		return lineageRecord{Foreign: &checkpoint.Foreign{}}
	}
	return record
}

// write needs no room on the disk if nothing has changed, as when a job that has filled it is restarted.
func (r lineageRecord) write(path string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	old, _ := os.ReadFile(path) // there may be none
	if bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, data)
}

// takeOver makes the checkpoint folder this run's, and returns the record of the files in it that are not the run's own.
// m is the checkpoint that is about to be restored, or nil.
func (r *restorer) takeOver(source checkpoint.Source, m *checkpoint.Manifest) (lineageRecord, error) {
	record, continues, err := r.findLineage(source, m)
	if err != nil {
		return record, err
	}
	if err := os.MkdirAll(source.Dir, 0o755); err != nil {
		return record, err
	}
	switch {
	case !continues:
		record, err = r.beginLineage(source)
	case record.Folder != r.folder:
		err = record.Foreign.AddArrivals(source)
	}
	record.Folder = r.folder
	if !slices.Contains(record.Runs, r.spec.Origin.RunID) {
		record.Runs = append(record.Runs, r.spec.Origin.RunID)
	}
	return record, err
}

// beginLineage records the files in the checkpoint folder as foreign.
// It lists them before it moves any away, because a later attempt is sent the same files again.
func (r *restorer) beginLineage(source checkpoint.Source) (record lineageRecord, err error) {
	record.Foreign, err = checkpoint.ListForeign(source)
	if err != nil {
		return record, err
	}
	if err := r.clearForOtherStart(source); err != nil {
		return record, err
	}
	return record, os.MkdirAll(source.Dir, 0o755)
}

// findLineage reports whether this run, or one that it continues, was the last of its name to work in the checkpoint folder.
func (r *restorer) findLineage(source checkpoint.Source, m *checkpoint.Manifest) (record lineageRecord, continues bool, err error) {
	resume, origin := r.spec.Resume, r.spec.Origin
	record = readLineage(r.recordPath(origin.Name, source))
	switch {
	case slices.Contains(record.Runs, origin.RunID):
		return record, true, nil
	case r.store != nil:
		return record, m != nil && resume.FromName == "" && slices.Contains(record.Runs, m.RunID), nil
	case !resume.Expected:
		// With no store, a run goes on only on the disk that it had. An agent of an earlier release has left no record there.
		return record, resume.Again && len(record.Runs) == 0, nil
	}
	name := cmp.Or(resume.FromName, origin.Name)
	record = readLineage(r.recordPath(name, source))
	if resume.FromRun != "" && len(record.Runs) > 0 && !slices.Contains(record.Runs, resume.FromRun) {
		return record, false, msg.NothingToResume.With("name", resume.FromRun)
	}
	return record, true, nil
}
