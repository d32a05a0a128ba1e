package job

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/suggest"
	"github.com/gpu-snipe/snipe/internal/yamlfile"
)

// Keys are job settings in a file, under the flags' names.
type Keys map[string]yamlfile.Values

// ApplyFile fills in, from a job file, what the flags left open.
func (j *Job) ApplyFile(flags *pflag.FlagSet, file string) error {
	var keys Keys
	data, err := os.ReadFile(file)
	if err == nil {
		err = yamlfile.Decode(data, &keys)
	}
	if err != nil {
		return msg.BadFile.With("file", file, "detail", err)
	}
	return j.Apply(flags, keys, file)
}

// Apply fills in the flags that are still unset; flags must be those of Bind.
// Paths on this computer are relative to the file that the keys came from.
func (j *Job) Apply(flags *pflag.FlagSet, keys Keys, file string) error {
	base, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return err
	}
	// Every key is also tried on a scratch job, so that a mistake shows even when a flag overrides it.
	scratch := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(Job).Bind(scratch)
	hadCommand := len(j.Command) > 0

	for _, key := range slices.Sorted(maps.Keys(keys)) {
		values, name := keys[key], strings.ReplaceAll(strings.ToLower(key), "_", "-")
		bad := func(detail any) error {
			return msg.BadKey.With("file", file, "line", values.Line, "key", key, "detail", detail)
		}
		flag := scratch.Lookup(name)
		switch {
		case name == "command" || name == "resume-command":
			// A command that is given elsewhere is not resumed by this file's.
			if !hadCommand && name == "command" {
				j.Command = values.Items
			} else if !hadCommand {
				j.ResumeCommand = values.Items
			}
			continue
		case name == "version":
			if !slices.Equal(values.Items, []string{"1"}) {
				return bad("this snipe reads version 1")
			}
			continue
		case flag == nil:
			return msg.UnknownKey.With("file", file, "line", values.Line, "key", key, "near", suggest.Near(name, keyNames(scratch)))
		case flag.Changed:
			return bad("it is given twice")
		case name == "setup":
			values.Items = []string{strings.Join(values.Items, "\n")}
		case values.List && flag.Value.Type() != "stringArray":
			return bad("it takes one value, not a list")
		}

		open := !flags.Changed(name)
		for _, item := range values.Items {
			item = rebase(name, item, base)
			if err := flag.Value.Set(item); err != nil {
				return bad(err)
			}
			if flag.Changed = true; open {
				_ = flags.Set(name, item) // just accepted above
			}
		}
	}
	return nil
}

func keyNames(flags *pflag.FlagSet) []string {
	names := []string{"command", "resume-command"}
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

func rebase(key, item, base string) string {
	if item != "" && (key == "workdir" || key == "script" || key == "data" || key == "tariff" && bidding.Builtin(item) == nil) {
		source, dest := item, ""
		if key == "data" {
			source, dest = SplitData(item)
			dest = ":" + dest
		}
		return LocalPath(base, source) + dest
	}
	return item
}
