// Package validate finds at once the mistakes in a configuration or a job file that a command would meet only when it came to them.
// It makes no request.
package validate

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/drivercheck"
	"github.com/gpu-snipe/snipe/internal/engine/account"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
	"github.com/gpu-snipe/snipe/provider"
)

// Warn is the verdict on what works today, but deserves attention.
const Warn drivercheck.Verdict = "warn"

// The checks that are made once for each entry of a section.
const (
	Account = "account"
	Channel = "channel"
	Store   = "store"
)

// Finding is the verdict on one thing. The detail of a failure has its remedy.
type Finding struct {
	Check   string              `json:"check"`
	Name    string              `json:"name,omitempty"`
	Verdict drivercheck.Verdict `json:"result"`
	Detail  *msg.Message        `json:"detail,omitempty"`
}

// Judge returns a failure if there is an error, and else a pass.
func Judge(check, name string, err error) Finding {
	if err != nil {
		return Finding{check, name, drivercheck.Fail, msg.From(err)}
	}
	return Finding{check, name, drivercheck.Pass, nil}
}

// Subject is a configuration to be checked.
type Subject struct {
	*config.Config
	Drivers provider.Registry
	// Open opens one of its markets. Essentials does not need it.
	Open func(name string) (*account.Account, error)
}

// Essentials returns what a daemon cannot do without, or the first mistake in it.
func (s Subject) Essentials() (channels []chat.Channel, schedules []*schedule.Schedule, err error) {
	if _, err := s.read(""); err != nil {
		return nil, nil, err
	}
	if channels, err = s.Channels(nil); err != nil {
		return nil, nil, err
	}
	if schedules, err = schedule.Configured(s.Config); err != nil {
		return nil, nil, err
	}
	for _, each := range schedules {
		if err := s.placesOf(each); err != nil {
			return nil, nil, err
		}
	}
	return channels, schedules, nil
}

// placesOf checks that a schedule has somewhere to hunt.
func (s Subject) placesOf(each *schedule.Schedule) error {
	if _, err := account.Choose(s.Config, s.Drivers, each.Job.On); err != nil {
		return msg.BadSchedule.With("name", each.Name, "file", s.Path, "detail", err)
	}
	return nil
}

// All checks every part, and stops at no mistake.
func (s Subject) All() []Finding {
	findings := []Finding{s.file()}
	for _, name := range s.AccountNames() {
		if name != config.Local {
			findings = append(findings, Judge(Account, name, s.account(name)))
		}
	}
	if len(findings) == 1 {
		findings = append(findings, Finding{Account, "", Warn, msg.NoAccountYet.With()})
	}
	for _, name := range s.ChannelNames() {
		_, err := s.Channels([]string{name})
		findings = append(findings, Judge(Channel, name, err))
	}
	for _, name := range s.StoreNames() {
		_, err := s.Store(name)
		findings = append(findings, Judge(Store, name, err))
	}
	if len(s.Defaults()) > 0 {
		j, err := s.read("")
		findings = append(findings, Judge("defaults", "", cmp.Or(err, s.references(j))))
	}
	for _, name := range s.JobNames() {
		_, _, err := s.SavedJob(name)
		findings = append(findings, Judge("job", name, err))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Schedules())) {
		each, err := schedule.Named(s.Config, name)
		if err == nil {
			err = cmp.Or(s.placesOf(each), s.references(&each.Job))
		}
		findings = append(findings, Judge("schedule", name, err))
	}
	return findings
}

func (s Subject) file() Finding {
	finding := Judge("file", s.Path, nil)
	if info, err := os.Stat(s.Path); err != nil {
		finding.Verdict, finding.Detail = drivercheck.Skip, msg.NoConfigFile.With()
	} else if runtime.GOOS != "windows" && info.Mode().Perm()&0o044 != 0 && s.HoldsSecrets() {
		finding.Verdict, finding.Detail = Warn, msg.ConfigReadable.With("file", s.Path)
	}
	return finding
}

func (s Subject) account(name string) error {
	places, err := account.Choose(s.Config, s.Drivers, []string{name})
	if err != nil {
		return err
	}
	if entry, _ := s.Account(name); entry.SSHKey != "" { // Choose has accepted the account
		if _, err := remote.LoadKey(entry.SSHKey); err != nil {
			return msg.BadSSHKey.With("account", name, "detail", err)
		}
	}
	if len(places.Markets) > 0 {
		_, err = s.Open(name)
	}
	return err
}

// JobFile checks a job file, with the configuration's defaults. Its relative paths start at its own folder.
func (s Subject) JobFile(path string) Finding {
	j, err := s.read(path)
	if err == nil {
		dir, _ := filepath.Abs(filepath.Dir(path)) // cannot fail: the file has just been read
		err = cmp.Or(j.Settle(dir, s.LookupEnv), s.references(j))
	}
	return Judge("job", path, err)
}

// read returns the job in a file, if one is named, with the defaults.
func (s Subject) read(path string) (*job.Job, error) {
	draft := job.NewDraft()
	if path != "" {
		if err := draft.ApplyFile(path); err != nil {
			return &draft.Job, err
		}
	}
	return &draft.Job, draft.Apply(s.Defaults(), s.Path)
}

// references checks that the accounts, store, channels, tariff and work directory that a job names are there.
func (s Subject) references(j *job.Job) error {
	var onErr, storeErr, notifyErr, tariffErr, workdirErr error
	if len(j.On) > 0 {
		_, onErr = account.Choose(s.Config, s.Drivers, j.On)
	}
	if j.Store != "" {
		_, storeErr = s.Store(j.Store)
	}
	if len(j.Notify) > 0 {
		_, notifyErr = s.Channels(j.Notify)
	}
	if j.Tariff != "" && j.Tariff != job.Learned {
		_, tariffErr = job.LoadTariff(j.Tariff)
	}
	if info, err := os.Stat(j.Workdir); j.Workdir != "" && (err != nil || !info.IsDir()) {
		workdirErr = msg.WorkdirMissing.With("path", j.Workdir)
	}
	return cmp.Or(onErr, storeErr, notifyErr, tariffErr, workdirErr)
}
