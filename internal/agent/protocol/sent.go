package protocol

import (
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/gpu-snipe/snipe/internal/base/replica"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// SentRecords is where a machine records the files that it has been sent.
func SentRecords(root, hostname string) replica.Records {
	return replica.Records{Dir: filepath.Join(root, "sent"), Host: hostname}
}

// Declares reports whether a --checkpoint or --output value of the job in that folder stands for a file.
func Declares(home, jobDir, value, file string) bool {
	source := CheckpointSource(value)
	name, inside := Below(Resolve(home, jobDir, source.Dir), file)
	return inside && (source.Pattern == "" || Matches(source.Pattern, name))
}

// Keeper returns the test of whether a file in dir is the job's own work, by its --checkpoint and --output values, and so wins over one that is sent.
// A value that stands for the job's whole folder does not count, because the user's code has to get in.
func Keeper(home, jobDir, dir string, values ...string) func(name string) bool {
	values = slices.DeleteFunc(slices.Clone(values), func(value string) bool {
		source := CheckpointSource(value)
		_, holdsJob := Below(Resolve(home, jobDir, source.Dir), jobDir)
		return holdsJob && source.Pattern == ""
	})
	return func(name string) bool {
		return slices.ContainsFunc(values, func(value string) bool { return Declares(home, jobDir, value, path.Join(dir, name)) })
	}
}

// Updated words what an update has done besides bringing files.
func Updated(report replica.Report) (notices []*msg.Message) {
	if len(report.Deleted) > 0 {
		notices = append(notices, msg.DeletedThere.With("count", len(report.Deleted), "names", msg.Few(report.Deleted)))
	}
	if len(report.Edited) > 0 {
		notices = append(notices, msg.EditedThere.With("count", len(report.Edited), "names", msg.Few(report.Edited)))
	}
	for _, dir := range slices.Sorted(maps.Keys(report.Displaced)) {
		notices = append(notices, SetAside(dir, report.Displaced[dir]))
	}
	return notices
}
