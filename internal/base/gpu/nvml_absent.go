//go:build !linux || !cgo

package gpu

import "errors"

const hasNVML = false

func readNVML(bool) ([]Card, error) { return nil, errors.New("only Linux builds with cgo have NVML") }
