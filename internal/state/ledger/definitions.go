package ledger

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/statefile"
	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Definitions is the folder with a private file for each named machine. It is beside the database, because their flags may hold secrets.
type Definitions string

// DefinitionsIn returns those of a state folder.
func DefinitionsIn(home string) Definitions { return Definitions(filepath.Join(home, "machines")) }

// Definitions returns that part of the ledger.
func (l *Ledger) Definitions() Definitions { return DefinitionsIn(l.home) }

const definitionVersion, definitionSuffix = 1, ".json"

type definitionFile struct {
	Version int `json:"version"`
	job.Definition
}

func (d Definitions) path(name string) string { return filepath.Join(string(d), name+definitionSuffix) }

// Names lists the named machines in order.
func (d Definitions) Names() (names []string) {
	entries, _ := os.ReadDir(string(d)) // there is no folder before the first
	for _, entry := range entries {
		if name, ours := strings.CutSuffix(entry.Name(), definitionSuffix); ours && job.CheckMachineName(name) == nil {
			names = append(names, name)
		}
	}
	return names
}

// Get returns a machine's definition. If there is none, its error is a [msg.UnknownMachine] that lists the others.
func (d Definitions) Get(name string) (*job.Definition, error) {
	var file definitionFile
	err := fs.ErrNotExist
	if job.CheckMachineName(name) == nil {
		err = statefile.Read(d.path(name), definitionVersion, &file)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		known := msg.NoMachinesYet.With()
		if names := d.Names(); len(names) > 0 {
			known = msg.KnownMachines.With("names", names)
		}
		return nil, msg.UnknownMachine.With("name", suggest.Quotable(name), "known", known)
	case err != nil:
		return nil, msg.BadFile.With("file", d.path(name), "detail", err)
	}
	return &file.Definition, nil
}

// Save replaces a machine's definition.
func (d Definitions) Save(def *job.Definition) error {
	return statefile.Write(d.path(def.Name), definitionFile{definitionVersion, *def})
}

// Forget frees a name.
func (d Definitions) Forget(name string) error { return os.RemoveAll(d.path(name)) }
