package daemon

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/app/schedule"
	"github.com/gpu-snipe/snipe/internal/app/validate"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/chat"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/config"
)

// settings are what the daemon has read from its files. They are replaced whole.
type settings struct {
	config   *config.Config
	channels []chat.Channel
	// configured are the schedules in config, and schedules those with the added ones.
	configured, schedules []*schedule.Schedule
}

// Config returns the last configuration that was valid.
func (d *Daemon) Config() *config.Config { return d.settings.Load().config }

func (d *Daemon) configAt(path string) (*config.Config, error) {
	if own := d.Config(); path == "" || path == own.Path {
		return own, nil
	}
	return d.load(path)
}

// read reads the files for the first time.
func (d *Daemon) read() error {
	s, err := d.readConfig()
	if err == nil {
		d.use(s)
	}
	return err
}

// reload reads the files again if one has changed. A run under way keeps its configuration, unless its token is refused.
func (d *Daemon) reload(ctx context.Context) {
	old := d.settings.Load()
	stamp := d.stampOf(old)
	// While the configuration is invalid, everything is read at each beat: the fix may be in a file that the old settings do not name.
	if stamp == d.stamp && d.trouble == "" {
		return
	}
	if stamp != d.stamp && clock.Sleep(ctx, savingTime) != nil {
		return
	}
	s, err := d.readConfig()
	switch {
	case d.stampOf(old) != stamp: // it is still being written
	case err == nil:
		d.use(s)
		d.trouble = ""
		d.say(msg.Reloaded.With("count", len(s.schedules)))
	case err.Error() != d.trouble:
		d.trouble = err.Error()
		d.reportError(daemonLabel, msg.ConfigKept.With("detail", err))
	case stamp != d.stamp: // a schedule may have been added
		d.use(new(*old))
	}
}

// savingTime is a pause before reading, since some editors empty a file before they write it.
const savingTime = time.Second / 4

// daemonLabel stands in chat messages where a run's name would.
const daemonLabel = "daemon"

// readConfig also checks what a command would check only when it came to need it.
func (d *Daemon) readConfig() (s *settings, err error) {
	s = &settings{}
	if s.config, err = d.load(""); err != nil {
		return nil, err
	}
	s.channels, s.configured, err = validate.Subject{Config: s.config, Drivers: d.env.Drivers}.Essentials()
	return s, err
}

func (d *Daemon) use(s *settings) {
	d.stamp = d.stampOf(s)
	var err error
	s.schedules, err = d.folder().Beside(s.configured)
	d.settings.Store(s)
	d.announcer.use(s.channels)
	if err != nil {
		d.reportError(daemonLabel, msg.From(err))
	}
}

func (d *Daemon) folder() schedule.Folder { return schedule.FolderIn(d.env.Ledger.Home()) }

// stampOf changes with any of the files that the settings come from.
func (d *Daemon) stampOf(s *settings) string {
	var stamp strings.Builder
	note := func(path string) {
		if file, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, file.ModTime().UnixNano(), file.Size())
		}
	}
	note(s.config.Path)
	note(s.config.LoginsPath())
	note(s.config.BotsPath())
	note(string(d.folder()))
	for _, each := range s.configured {
		note(each.JobFile)
		note(each.Job.ScriptFile)
	}
	return stamp.String()
}
