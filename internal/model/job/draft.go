package job

import (
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/suggest"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Draft is a job that is being put together from flags, a job file and the configured defaults, in that order.
// It remembers which settings were given, so that a later source fills in only the others.
type Draft struct {
	Job

	settings []Setting
	given    map[string]bool
	// flags are the calls of Set.
	flags []Flag
}

// NewDraft returns a draft of the [Default] job.
func NewDraft() *Draft {
	d := &Draft{Job: Default(), given: map[string]bool{}}
	d.settings = settingsOf(&d.Job)
	return d
}

// Settings lists all that can be set, in the order of the help.
func (d *Draft) Settings() []Setting { return d.settings }

// Setting finds a setting by its name.
func (d *Draft) Setting(name string) (Setting, bool) {
	i := slices.IndexFunc(d.settings, func(s Setting) bool { return s.Name == name })
	if i < 0 {
		return Setting{}, false
	}
	return d.settings[i], true
}

// Set gives a setting a value, or a repeatable one a further value.
func (d *Draft) Set(name, text string) error {
	setting, known := d.Setting(name)
	if !known {
		return msg.UnknownFlag.With("flag", "--"+name, "near", suggest.Near(name, d.names()))
	}
	if err := setting.Value.Set(text); err != nil {
		return err
	}
	d.given[name], d.flags = true, append(d.flags, Flag{name, text})
	return nil
}

// Given reports whether a setting has been set.
func (d *Draft) Given(name string) bool { return d.given[name] }

func (d *Draft) names() (names []string) {
	for _, setting := range d.settings {
		names = append(names, setting.Name)
	}
	return names
}

// Parse reads a line such as "--type 4090 --spot -- python train.py". Words are split at spaces, and there is no quoting:
// it is for jobs that are written in code, such as the demo's and the tests'.
func Parse(line string) (*Draft, error) {
	d, words := NewDraft(), strings.Fields(line)
	for len(words) > 0 && words[0] != "--" {
		name, text, hasText := strings.Cut(strings.TrimPrefix(words[0], "--"), "=")
		words = words[1:]
		setting, known := d.Setting(name)
		switch {
		case hasText || !known:
		case setting.Value.Kind() == Switch:
			text = "true"
		case len(words) == 0:
			return d, msg.FlagLacksValue.With("flag", "--"+name)
		default:
			text, words = words[0], words[1:]
		}
		if err := d.Set(name, text); err != nil {
			return d, err
		}
	}
	if len(words) > 0 {
		d.Command = words[1:]
	}
	return d, nil
}
