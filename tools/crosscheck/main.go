// Command crosscheck type-checks the module for each OS/ARCH that it is given.
// It reads source only: compiling the dependencies for another platform takes minutes.
package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	for _, platform := range os.Args[1:] {
		if err := check(platform); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", platform, err)
			os.Exit(1)
		}
	}
}

func check(platform string) error {
	system, arch, _ := strings.Cut(platform, "/")
	env := append(os.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0")
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax, Env: env}, "./...")
	if err != nil {
		return err
	}
	if count := packages.PrintErrors(loaded); count > 0 || len(loaded) == 0 {
		return fmt.Errorf("%d errors in %d packages", count, len(loaded))
	}
	return nil
}
