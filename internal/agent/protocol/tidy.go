package protocol

// JobFolder is a folder on the machine that jobs have run in.
type JobFolder struct {
	// Dir is absolute.
	Dir string `json:"dir"`
	// Safe are the paths or globs, relative to Dir, that are known to be at home or in a store. They are as --output and --checkpoint take them.
	Safe []string `json:"safe,omitempty"`
	// Attempt, if set, names the folder of the last attempt that ran there. A file that has changed since its end is not safe.
	Attempt string `json:"attempt,omitempty"`
}

// FolderReport says what a [JobFolder] holds.
type FolderReport struct {
	Dir string `json:"dir"`
	// Missing is set if there is no such folder.
	Missing bool `json:"missing,omitempty"`
	// Bytes is the size of its files. Data that several folders share counts in each.
	Bytes int64 `json:"bytes"`
	// Unique counts the files that are neither safe, nor as snipe sent them, nor Python's byte code. Examples names the first few.
	Unique   int      `json:"unique,omitempty"`
	Examples []string `json:"examples,omitempty"`
	// InUse is set if a job runs or waits there, or if it is no job's own folder: a link, or one that holds the home folder or the agent's.
	InUse bool `json:"in_use,omitempty"`
	// Removed is set once it has been. Problem says why it could not be read or removed.
	Removed bool   `json:"removed,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Expendable reports whether the folder is there, and nothing would be lost with it.
func (r FolderReport) Expendable() bool {
	return !r.Missing && !r.InUse && r.Unique == 0 && r.Problem == ""
}
