package job

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/gpu-snipe/snipe/internal/msg"
)

const longestName = 40

var (
	nameSyntax = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)
	envSyntax  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// ValidName reports whether a run can have that name. It is then a safe file name too.
func ValidName(name string) bool {
	return nameSyntax.MatchString(name) && utf8.RuneCountInString(name) <= longestName
}

// ValidVariable reports whether a shell takes that as a variable's name.
func ValidVariable(name string) bool { return envSyntax.MatchString(name) }

// Settle checks the job and fixes what depends on this process: relative paths, variables passed by name and the visible cards.
func (j *Job) Settle(cwd string, lookupEnv func(string) (string, bool)) error {
	if !j.HasWork() && j.IdleStop > 0 {
		j.Hold = j.IdleStop
	}
	if err := cmp.Or(j.checkClashes(), j.checkNeeds(), j.checkNotEmpty(), j.cleanCaches(), j.resolveDeadline()); err != nil {
		return err
	}
	if j.Name != "" && !ValidName(j.Name) {
		return msg.BadName.With("name", j.Name)
	}
	for i, entry := range j.Env {
		name, _, hasValue := strings.Cut(entry, "=")
		if !ValidVariable(name) {
			return msg.BadEnvName.With("position", i+1)
		}
		if !hasValue {
			value, ok := lookupEnv(name)
			if !ok {
				return msg.EnvUnset.With("name", name)
			}
			j.Env[i] = name + "=" + value
		}
	}

	if devices, set := lookupEnv("CUDA_VISIBLE_DEVICES"); set {
		j.Visible = &devices
	}
	j.resolvePaths(cwd)
	if j.ScriptFile != "" {
		script, err := readScript(j.ScriptFile)
		if err != nil {
			return msg.BadFile.With("file", j.ScriptFile, "detail", err)
		}
		j.Script = script
	}
	if j.Checkpoint != "" {
		j.Checkpoint = path.Clean(filepath.ToSlash(j.Checkpoint))
		if !doublestar.ValidatePattern(j.Checkpoint) {
			return msg.BadPattern.With("pattern", j.Checkpoint)
		}
	}
	if j.Output != "" {
		j.Output = path.Clean(filepath.ToSlash(j.Output))
		j.OutputTo = LandingPlace(cmp.Or(j.Workdir, cwd), j.Output)
	}
	return nil
}

func (j *Job) checkClashes() error {
	own := len(j.Instances) > 0
	for _, c := range []struct {
		clash bool
		a, b  string
	}{
		{!j.HasWork() && j.IdleStop > 0 && j.Then == Keep, "--idle-stop", "--then keep"},
		{j.From != "" && j.Fresh, "--from", "--fresh"},
		{own && j.Then == Release, "--instance", "--then release"},
		{own && j.Image != "", "--instance", "--image"},
		{own && j.Disk != 0, "--instance", "--disk"},
		{j.CloneAfter > 0 && j.Deadline != "", "--clone-after", "--deadline"},
		{j.Machine != "" && j.Deadline != "", "--machine", "--deadline"},
		{j.Machine != "" && j.Rehearse, "--machine", "--rehearse"},
		{j.Machine != "" && j.CloneAfter > 0, "--machine", "--clone-after"},
		{j.Machine != "" && (j.Then == Stop || j.Then == Release), "--machine", "--then " + string(j.Then)},
	} {
		if c.clash {
			return msg.FlagsClash.With("a", c.a, "b", c.b)
		}
	}
	return nil
}

func (j *Job) checkNeeds() error {
	noCommand := !j.HasWork()
	for _, c := range []struct {
		lacking    bool
		flag, need string
	}{
		{noCommand && j.Checkpoint != "", "--checkpoint", "-- COMMAND"},
		{noCommand && j.Output != "", "--output", "-- COMMAND"},
		{noCommand && j.Setup != "", "--setup", "-- COMMAND"},
		{noCommand && j.Install != "", "--install", "-- COMMAND"},
		{len(j.Caches) > 0 && j.Install == "", "--cache", "--install"},
		{len(j.Caches) > 0 && j.Store == "", "--cache", "--store"},
		{noCommand && j.Then == Release, "--then release", "-- COMMAND"},
		{noCommand && j.Machine != "", "--machine", "-- COMMAND"},
		{j.After != "" && j.Machine == "", "--after", "--machine"},
		{j.CloneAfter > 0 && len(j.Instances) == 0 && j.Up == nil, "--clone-after", "--instance"},
		{j.Rehearse && j.Setup+j.Install == "", "--rehearse", "--setup"},
		{j.From != "" && j.Checkpoint == "", "--from", "--checkpoint"},
		{len(j.ResumeCommand) > 0 && j.Checkpoint == "", "resume_command", "--checkpoint"},
	} {
		if c.lacking {
			return msg.FlagNeeds.With("flag", c.flag, "need", c.need)
		}
	}
	return nil
}

func (j *Job) checkNotEmpty() error {
	switch {
	case j.Hold == 0 && (j.Then == Hold || !j.HasWork() && j.Then != Keep):
		return msg.HoldZero.With()
	case len(j.Command) > 0 && strings.TrimSpace(j.Command[0]) == "":
		return msg.EmptyCommand.With()
	}
	return nil
}

func (j *Job) cleanCaches() error {
	for i, given := range j.Caches {
		j.Caches[i] = path.Clean(filepath.ToSlash(given))
		if j.Caches[i] == "~" || strings.Trim(j.Caches[i], "./") == "" {
			return msg.BadCachePath.With("path", given)
		}
	}
	return nil
}

// resolvePaths makes this computer's paths absolute.
func (j *Job) resolvePaths(base string) {
	j.Cwd = base
	if j.ScriptFile != "" {
		j.ScriptFile = LocalPath(base, j.ScriptFile)
	}
	if j.Workdir != "" {
		j.Workdir = LocalPath(base, j.Workdir)
	}
	if j.Tariff != "" && !slices.Contains(TariffNames(), j.Tariff) {
		j.Tariff = LocalPath(base, j.Tariff)
	}
	for i, entry := range j.Data {
		source, dest := SplitData(entry)
		j.Data[i] = LocalPath(base, source) + ":" + dest
	}
}
