// Package drivers lists the drivers: those that are built in, and the plug-ins.
package drivers

import (
	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/autodl"
	"github.com/gpu-snipe/snipe/provider/autodlpro"
	"github.com/gpu-snipe/snipe/provider/compshare"
	"github.com/gpu-snipe/snipe/provider/jsub"
	"github.com/gpu-snipe/snipe/provider/lambda"
	"github.com/gpu-snipe/snipe/provider/runpod"
	"github.com/gpu-snipe/snipe/provider/slurm"
	"github.com/gpu-snipe/snipe/provider/vast"
)

// Builtin returns those that are built in.
func Builtin() provider.Registry {
	return provider.Registry{Drivers: []provider.Driver{
		autodl.Driver(),
		autodlpro.Driver(),
		compshare.Driver(),
		vast.Driver(),
		runpod.Driver(),
		lambda.Driver(),
		slurm.Driver(),
		jsub.Driver(),
	}}
}
