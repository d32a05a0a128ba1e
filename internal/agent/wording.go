package agent

import "github.com/gpu-snipe/snipe/internal/msg"

// SetAside words the files that a transfer replaced, and the folder in which their old versions are kept.
func SetAside(dir string, names []string) *msg.Message {
	return msg.FilesReplaced.With("count", len(names), "names", msg.Few(names), "dir", dir)
}
