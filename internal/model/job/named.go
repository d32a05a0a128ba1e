package job

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/msg"
)

// Definition is what `snipe up` remembers of a named machine.
type Definition struct {
	Name string `json:"name"`
	// Created tells this machine's runs from those of an earlier machine of the same name.
	Created time.Time `json:"created"`
	// Config is the file that defines its accounts.
	Config string `json:"config"`
	// Flags may hold secrets. Their paths on this computer are absolute.
	Flags []Flag `json:"flags"`
}

// Flag is a setting as it would be typed.
type Flag struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Up is what is particular to a run of `snipe up`.
type Up struct {
	// Defined is the [Definition.Created] of its machine.
	Defined    time.Time `json:"defined"`
	WithoutGPU bool      `json:"without_gpu,omitempty"`
}

// The settings, by what a named machine does with them.
var (
	// OneRunSettings make sense for a single job only, so `snipe up` does not take them.
	OneRunSettings = append(strings.Fields("machine after name from fresh detach deadline changeover rehearse script"), SweepSettings...)
	// onceSettings are for one call of `snipe up`, and are not remembered.
	onceSettings = strings.Fields("clone-after allow-restart")
	// hardwareSettings choose the machine. Once there is one, the configured defaults no longer apply to them.
	hardwareSettings = strings.Fields("type min-vram gpus on region avoid image disk spot instance")
	// holdingSettings say how the machine is got and held, and do not pass to its jobs.
	holdingSettings = strings.Fields("max-price tariff work max-retries timeout eager rent-after then hold unguarded idle-stop budget max-time until")
	limitSettings   = strings.Fields("budget max-time until")
	// anyProjectSettings pass to the machine's jobs whatever their --workdir. The rest pass only to those of its own.
	anyProjectSettings = strings.Fields("env mainland store bandwidth notify report container timezone max-used min-free max-util max-power settle priority")
	// additiveSettings add to what the machine remembers. Any other replaces it.
	additiveSettings = strings.Fields("env data")
)

// machineName is also a host's name for ssh, and a file's name on a disk that ignores case.
var machineName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,39}$`)

// CheckMachineName refuses what cannot be a machine's name.
func CheckMachineName(name string) error {
	if !machineName.MatchString(name) {
		return msg.BadMachineName.With("name", name)
	}
	return nil
}

// value returns the last text that a setting was given, or "".
func (def *Definition) value(name string) string {
	for _, flag := range slices.Backward(def.Flags) {
		if flag.Name == name {
			return flag.Text
		}
	}
	return ""
}

// Request returns what the remembered flags ask of a machine.
func (def *Definition) Request() *Request {
	d := NewDraft()
	_ = d.recall(def.Flags) // they were accepted when they were given
	return &d.Request
}

// Job returns what the remembered flags ask for. It has not been settled, but its paths are absolute.
func (def *Definition) Job() (Job, error) {
	d := NewDraft()
	err := d.recall(def.Flags)
	return d.Job, err
}

// Define merges a call of `snipe up` with what the machine remembers, and then with the configured defaults, which applyDefaults fills in.
// It updates the definition, and leaves in the draft the job that gets and prepares the machine. That has yet to be settled.
func (d *Draft) Define(def *Definition, cwd string, applyDefaults func() error) error {
	d.NewLimits = slices.ContainsFunc(limitSettings, d.Given)
	isNew := len(def.Flags) == 0
	if err := d.recall(def.Flags); err != nil {
		return err
	}
	if !isNew {
		d.skip(hardwareSettings)
	}
	d.skip(OneRunSettings)
	chosen := len(d.flags)
	if err := applyDefaults(); err != nil {
		return err
	}
	def.Flags = nil
	for i, flag := range d.flags {
		lasts := !slices.Contains(OneRunSettings, flag.Name) && !slices.Contains(onceSettings, flag.Name)
		if lasts && (i < chosen || slices.Contains(hardwareSettings, flag.Name)) {
			def.Flags = append(def.Flags, flag.absolute(cwd))
		}
	}
	d.becomeUp(def)
	return nil
}

// becomeUp makes the job one that sends the files, installs, tries the setup, and leaves the machine on.
func (d *Draft) becomeUp(def *Definition) {
	d.Name, d.Up, d.Named, d.Command, d.Fresh = def.Name, &Up{Defined: def.Created}, true, []string{"true"}, true
	d.Machine, d.After, d.From, d.Deadline, d.ScriptFile, d.Detach, d.Rehearse = "", "", "", "", "", false, false
	d.Checkpoint, d.Output, d.DoneFile, d.ResumeCommand, d.Restarts, d.Changeover, d.Sweep = "", "", "", nil, 0, 0, Sweep{}
	d.Hold, d.IdleStop = cmp.Or(d.IdleStop, d.Hold), 0
	d.Eager = d.Eager || !d.Given("eager") // a person is waiting
	if d.Then != Keep {
		d.Then = Hold
	}
}

// OnMachine fills in what a job takes from the named machine that it runs on, and keeps the configured defaults from choosing hardware.
// The job of another project than the machine's gets a folder of its own.
func (d *Draft) OnMachine(def *Definition, cwd string) error {
	ownProject := d.Workdir == "" || LocalPath(cwd, d.Workdir) == def.value("workdir")
	d.Machine, d.Folder = def.Name, def.Name
	if !ownProject {
		d.Folder += "-" + filepath.Base(LocalPath(cwd, d.Workdir))
	}
	passed := slices.DeleteFunc(slices.Clone(def.Flags), func(flag Flag) bool {
		ofMachine := slices.Contains(hardwareSettings, flag.Name) || slices.Contains(holdingSettings, flag.Name)
		return ofMachine || !ownProject && !slices.Contains(anyProjectSettings, flag.Name)
	})
	ownEnv, ownData := d.Env, d.Data
	d.Env, d.Data = nil, nil
	for _, name := range additiveSettings {
		delete(d.given, name)
	}
	err := d.recall(passed)
	d.Env, d.Data = append(d.Env, ownEnv...), append(d.Data, ownData...)
	d.given["env"], d.given["data"] = len(d.Env) > 0, len(d.Data) > 0
	d.skip(slices.Concat(hardwareSettings, onceSettings, []string{"machine", "then", "deadline", "rehearse"}))
	return err
}

// recall sets those of the flags that have not been given.
func (d *Draft) recall(flags []Flag) error {
	for _, flag := range slices.DeleteFunc(slices.Clone(flags), func(flag Flag) bool { return d.Given(flag.Name) }) {
		if err := d.Set(flag.Name, flag.Text); err != nil {
			return err
		}
	}
	return nil
}

// skip keeps later sources from filling those settings in.
func (d *Draft) skip(names []string) {
	for _, name := range names {
		d.given[name] = true
	}
}

// absolute returns a flag that means the same in any folder.
func (f Flag) absolute(cwd string) Flag {
	if text, err := resolveKeyPath(f.Name, f.Text, cwd); err == nil { // a path that it refuses does not depend on the folder
		f.Text = text
	}
	return f
}
