package job

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/base/units"
	"github.com/gpu-snipe/snipe/internal/base/yamlfile"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Keys are job settings in a file, under the flags' names.
type Keys map[string]yamlfile.Values

// ApplyFile fills in, from a job file, what has not been given yet.
func (d *Draft) ApplyFile(file string) error {
	var keys Keys
	data, err := yamlfile.Read(file)
	if err == nil {
		err = yamlfile.Decode(data, &keys)
	}
	if version, given := keys["version"]; given { // a newer version would explain any other mistake
		err = cmp.Or(checkVersion(version), err)
	}
	if err != nil {
		return msg.BadFile.With("file", file, "detail", err)
	}
	if d.File == "" {
		d.File, _ = filepath.Abs(file) // Apply reports this error
	}
	return d.Apply(keys, file)
}

// Apply fills in the settings that have not been given yet.
// Paths on this computer are relative to the file that the keys came from.
func (d *Draft) Apply(keys Keys, file string) error {
	base, err := filepath.Abs(filepath.Dir(file))
	if err != nil {
		return err
	}
	// Every key is also tried on a scratch job, so that a mistake shows even when a flag overrides it.
	scratch := NewDraft()
	commands := map[string]*[]string{"command": &d.Command, "resume-command": &d.ResumeCommand}
	hadCommand := len(d.Command) > 0
	lines := map[string]int{}

	byLine := func(a, b string) int { return cmp.Or(keys[a].Line-keys[b].Line, strings.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(keys), byLine) {
		values, name := keys[key], strings.ReplaceAll(yamlfile.Fold(key), "_", "-")
		setting, known := scratch.Setting(name)
		firstLine, twice := lines[name]
		switch {
		case twice:
			err = msg.GivenTwice.With("other", firstLine)
		case name == "version":
			err = checkVersion(values)
		case commands[name] != nil:
			err = checkCommandShape(values)
			// A command that is given elsewhere is not resumed by this file's.
			if !hadCommand {
				*commands[name] = values.Items
			}
		case !known:
			near := suggest.Near(name, append([]string{"command", "resume-command"}, slices.Sorted(slices.Values(d.names()))...))
			return msg.UnknownKey.With("file", file, "line", values.Line, "key", suggest.Quotable(key), "near", near)
		default:
			err = cmp.Or(checkShape(setting, values), d.fillIn(setting, values.Items, base))
		}
		if err != nil {
			return msg.BadKey.With("file", file, "line", values.Line, "key", key, "detail", err)
		}
		lines[name] = values.Line
	}
	return nil
}

const fileFormat = 1

func checkVersion(version yamlfile.Values) error {
	if len(version.Items) != 1 || units.FoldWidth(version.Items[0]) != strconv.Itoa(fileFormat) {
		return msg.OtherVersion.With("version", fileFormat)
	}
	return nil
}

func checkCommandShape(values yamlfile.Values) error {
	switch {
	case values.Mapping:
		return msg.WantOneValue.With()
	case values.Joined:
		return msg.DoubtfulComma.With()
	}
	return nil
}

// checkShape refuses a list or a mapping where it would be misread.
func checkShape(setting Setting, values yamlfile.Values) error {
	splitsItself := false
	switch setting.Value.(type) {
	case commaList, indexList:
		splitsItself = true
	}
	switch {
	case values.Mapping && setting.Name != "env" && setting.Name != "param", values.Nested && setting.Name != "param":
		return msg.WantOneValue.With()
	case values.List && !setting.TakesList():
		return msg.NotAList.With()
	case values.Joined && !splitsItself:
		return msg.DoubtfulComma.With()
	}
	return nil
}

// fillIn tries the items on a scratch setting, and gives them to the draft's own unless that was given before.
func (d *Draft) fillIn(scratch Setting, items []string, base string) error {
	if scratch.isScript() {
		items = []string{strings.Join(items, "\n")}
	}
	overridden := d.Given(scratch.Name)
	for _, item := range items {
		item, err := respell(scratch, item, base)
		if err == nil {
			err = scratch.Value.Set(item)
		}
		if err == nil && !overridden {
			err = d.Set(scratch.Name, item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// respell returns a file's value as it would be typed on the command line.
func respell(setting Setting, item, base string) (string, error) {
	switch {
	case setting.Value.Kind() == Switch:
		truth, err := units.Bool(item)
		return strconv.FormatBool(truth), err
	case setting.Value.Kind() == Integer:
		n, err := strconv.Atoi(units.FoldWidth(item))
		if err != nil {
			return "", msg.WantCount.With()
		}
		return strconv.Itoa(n), nil
	case setting.Name == "type":
		return units.FoldWidth(item), nil
	case setting.Name == "timezone":
		zone, err := units.Zone(item)
		return zone.String(), err
	}
	return resolveKeyPath(setting.Name, item, base)
}
