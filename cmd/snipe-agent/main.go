// Snipe-agent is the part of snipe that runs on a GPU machine. snipe sends it there and starts it.
// It is a program of its own because it is sent while the machine bills, and so has to be small.
package main

import (
	"fmt"
	"os"

	"github.com/gpu-snipe/snipe/internal/agent/helper"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
)

func main() {
	args := os.Args[1:]
	switch {
	case len(args) > 0 && args[0] == protocol.Word:
		os.Exit(helper.Process(args[1:]))
	case len(args) > 0 && args[0] == "version": // how snipe sees that it runs on a machine
		fmt.Println("snipe-agent, protocol", protocol.Version)
	default:
		os.Exit(helper.Process(nil))
	}
}
