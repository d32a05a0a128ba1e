// Snipe gets you a GPU and sees your job through.
package main

import (
	"os"

	"github.com/gpu-snipe/snipe/internal/front/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
