// Package inputs describes what a job takes from the store when it starts: a checkpoint to resume from, and data sets.
package inputs

// Data is a data set that waits in the store.
type Data struct {
	// Source is its path on the user's computer, and Dest is relative to the job's folder.
	Source     string `json:"source"`
	Dest       string `json:"dest"`
	Name       string `json:"name"`
	Generation int    `json:"generation"`
}
