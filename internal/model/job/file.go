package job

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Keys are job settings in a file, under the flags' names.
type Keys map[string]yamlfile.Values

// ApplyFile fills in, from a job file, what the flags left open.
func (j *Job) ApplyFile(flags *pflag.FlagSet, file string) error {
	var keys Keys
	data, err := yamlfile.Read(file)
	if err == nil {
		err = yamlfile.Decode(data, &keys)
	}
	if version, given := keys["version"]; given { // a later one explains whatever else is wrong
		err = cmp.Or(checkVersion(version), err)
	}
	if err != nil {
		return msg.BadFile.With("file", file, "detail", err)
	}
	if j.File == "" {
		j.File, _ = filepath.Abs(file) // Apply reports it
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
	commands := map[string]*[]string{"command": &j.Command, "resume-command": &j.ResumeCommand}
	hadCommand := len(j.Command) > 0
	lines := map[string]int{}

	byLine := func(a, b string) int { return cmp.Or(keys[a].Line-keys[b].Line, strings.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(keys), byLine) {
		values, name := keys[key], strings.ReplaceAll(yamlfile.Fold(key), "_", "-")
		flag := scratch.Lookup(name)
		switch first, twice := lines[name]; {
		case twice:
			err = msg.GivenTwice.With("other", first)
		case name == "version":
			err = checkVersion(values)
		case commands[name] != nil:
			// A command that is given elsewhere is not resumed by this file's.
			if err = checkShape(name, nil, values); !hadCommand {
				*commands[name] = values.Items
			}
		case flag == nil:
			return msg.UnknownKey.With("file", file, "line", values.Line, "key", suggest.Quotable(key), "near", suggest.Near(name, keyNames(scratch)))
		default:
			err = cmp.Or(checkShape(name, flag.Value, values), set(flags, flag, values.Items, base))
		}
		if lines[name] = values.Line; err != nil {
			return msg.BadKey.With("file", file, "line", values.Line, "key", key, "detail", err)
		}
	}
	return nil
}

const fileFormat = 1

func checkVersion(version yamlfile.Values) error {
	if len(version.Items) != 1 || units.Narrow(version.Items[0]) != strconv.Itoa(fileFormat) {
		return msg.OtherVersion.With("version", fileFormat)
	}
	return nil
}

// checkShape refuses a list or a mapping where it would be misread. A command has no flag.
func checkShape(name string, flag pflag.Value, values yamlfile.Values) error {
	splitsItself := false
	switch flag.(type) {
	case commaList, indexList:
		splitsItself = true
	}
	switch {
	case values.Mapping && name != "env":
		return msg.WantOneValue.With()
	case values.List && flag != nil && name != "setup" && flag.Type() != "stringArray":
		return msg.NotAList.With()
	case values.Joined && !splitsItself:
		return msg.DoubtfulComma.With()
	}
	return nil
}

// set tries the items on a scratch flag, and gives them to the real one if that is unset.
func set(flags *pflag.FlagSet, scratch *pflag.Flag, items []string, base string) error {
	if scratch.Name == "setup" {
		items = []string{strings.Join(items, "\n")}
	}
	open := !flags.Changed(scratch.Name)
	for _, item := range items {
		item, err := respell(scratch, item, base)
		if err == nil {
			err = scratch.Value.Set(item)
		}
		if err != nil {
			return err
		} else if open {
			_ = flags.Set(scratch.Name, item) // just accepted above
		}
	}
	return nil
}

// respell returns a file's value as its flag takes it.
func respell(flag *pflag.Flag, item, base string) (string, error) {
	switch {
	case flag.Value.Type() == "bool":
		truth, err := units.Bool(item)
		return strconv.FormatBool(truth), err
	case flag.Value.Type() == "int":
		n, err := strconv.Atoi(units.Narrow(item))
		if err != nil {
			return "", msg.WantCount.With()
		}
		return strconv.Itoa(n), nil
	case flag.Name == "type":
		return units.Narrow(item), nil
	case flag.Name == "timezone":
		zone, err := units.Zone(item)
		return zone.String(), err
	}
	return settlePath(flag.Name, item, base)
}

func keyNames(flags *pflag.FlagSet) []string {
	names := []string{"command", "resume-command"}
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}
