// Package docker is what the drivers know of container images.
package docker

import "regexp"

// A registry has a dot or a port, so that PyTorch/2.5.1, which is AutoDL's way to name an image, does not pass.
// A tag that starts with @ is Vast.ai's own.
const (
	registry = `(?:[A-Za-z0-9-]+(?:(?:\.[A-Za-z0-9-]+)+(?::\d+)?|:\d+)/)?`
	part     = `[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*`
	tag      = `(?::@?\w[\w.-]{0,127})?`
	digest   = `(?:@[a-z0-9]+:[0-9a-f]{32,})?`
)

// Reference matches [registry/]name[:tag][@digest].
var Reference = regexp.MustCompile(`^` + registry + part + `(?:/` + part + `)*` + tag + digest + `$`)
