// Package snipe holds the source of the agent. From it snipe builds the agent for a GPU machine,
// because `go install` builds for one system only and leaves no source behind.
package snipe

import (
	"embed"
	"io/fs"
)

//go:embed go.mod go.sum cmd/snipe-agent bidding checkpoint notifier provider/*.go
//go:embed internal/agent internal/base internal/chat internal/model internal/msg examples/count examples/sweep
var source embed.FS

// Source returns the part of the module that cmd/snipe-agent needs, and the demo's job.
func Source() fs.FS { return source }
