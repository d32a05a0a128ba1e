// Gendocs writes what is generated from the commands.
//
//	gendocs DIR             man/snipe.1 and completions/ in DIR
//	gendocs -reference DIR  the command reference in both languages
package main

import (
	"flag"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/front/cli"
	"github.com/gpu-snipe/snipe/tools/gendocs/manual"
)

// scripts are the names under which the shells look for completions.
var scripts = map[string]string{"bash": "snipe.bash", "zsh": "_snipe", "fish": "snipe.fish", "powershell": "snipe.ps1"}

func main() {
	log.SetFlags(0)
	reference := flag.Bool("reference", false, "write the command reference into the folder")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: gendocs DIR | gendocs -reference DIR")
	}
	root, target := cli.Commands(), flag.Arg(0)
	if *reference {
		for lang, file := range manual.ReferenceFiles {
			write(filepath.Join(target, file), manual.Markdown(cli.Commands(), lang))
		}
		return
	}
	write(filepath.Join(target, "man", "snipe.1"), manual.Man(root))
	for shell, name := range scripts {
		var script strings.Builder
		if err := cli.WriteCompletion(root, shell, &script); err != nil {
			log.Fatal(err)
		}
		write(filepath.Join(target, "completions", name), script.String())
	}
}

func write(path, text string) {
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(path, []byte(text), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}
