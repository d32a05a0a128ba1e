// Package mount tells whether a folder is on a network file system, and whether file locks there hold between hosts.
package mount

// Kind is what a file system promises.
type Kind int

// The kinds. A file system that is not known is of the first.
const (
	// Unlocked may be shared with hosts that do not see this one's locks.
	Unlocked Kind = iota
	// Locked is a network file system whose locks hold between hosts.
	Locked
	// Local is this host's own disk. Other hosts may still mount it.
	Local
)
