// Package snipe holds the program's own source. From it a controller on Windows or macOS
// builds the Linux agent, because `go install` leaves no source behind.
package snipe

import (
	"embed"
	"io/fs"
)

//go:embed go.mod go.sum source.go cmd bidding checkpoint notifier provider internal examples
var source embed.FS

// Source returns the module's files.
func Source() fs.FS { return source }
