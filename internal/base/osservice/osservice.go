// Package osservice has systemd, launchd or Windows run the daemon, with the variables of the shell that installed it.
package osservice

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	kardianos "github.com/kardianos/service"

	"github.com/gpu-snipe/snipe/internal/msg"
)

const name = "snipe"

// Manager is what runs a system's services.
type Manager string

// The managers.
const (
	Systemd Manager = "systemd"
	Launchd Manager = "launchd"
	Windows Manager = "windows"
)

// Service is the daemon's entry with this computer's manager.
type Service struct {
	Manager  Manager
	system   kardianos.System
	stateDir string
}

// Open finds the manager. It is the user's own where there is one.
func Open(ctx context.Context, stateDir string) (*Service, error) {
	s := &Service{system: kardianos.ChosenSystem(), stateDir: stateDir}
	switch runtime.GOOS {
	case "darwin":
		s.Manager = Launchd
		return s, nil
	case "windows":
		s.Manager = Windows
		return s, nil
	}
	// The library would fall back on init systems that have no services for users.
	for _, system := range kardianos.AvailableSystems() {
		if system.String() == "linux-systemd" {
			if err := reachSystemd(ctx); err != nil {
				return nil, err
			}
			s.Manager, s.system = Systemd, system
			return s, nil
		}
	}
	return nil, msg.ServiceNoSystemd.With("detail", runtime.GOOS)
}

// File is where the variables are kept.
func (s *Service) File() string { return filepath.Join(s.stateDir, "service.json") }

func (s *Service) logFile() string { return filepath.Join(s.stateDir, "service.log") }

// Log says where the daemon's output is.
func (s *Service) Log() string {
	return map[Manager]string{Systemd: "journalctl --user-unit " + name, Launchd: s.logFile(), Windows: "eventvwr /c:Application"}[s.Manager]
}

func (s *Service) entry(d definition) (kardianos.Service, error) {
	return s.system.New(nil, &kardianos.Config{
		Name: name, Description: description, Executable: d.executable, Arguments: []string{"daemon"}, EnvVars: d.variables,
		Option: kardianos.KeyValue{
			"UserService": true, "SystemdScript": d.unit(), "LaunchdConfig": d.plist(),
			"DelayedAutoStart": true, "OnFailure": "restart", "OnFailureDelayDuration": restartDelay.String(),
		},
	})
}

// Setup is what a service is to run. Its paths are absolute.
type Setup struct {
	Executable, Config string
	Lang               msg.Lang
	Variables
}

// Install starts the service, in place of any that there was.
func (s *Service) Install(ctx context.Context, setup Setup) (Handover, error) {
	d := definition{executable: setup.Executable, logFile: s.logFile(), variables: map[string]string{
		"SNIPE_HOME": s.stateDir, "SNIPE_CONFIG": setup.Config, "SNIPE_LANG": string(setup.Lang), environmentVariable: s.File(),
	}}
	earlier, err := readEnvironment(s.File())
	if msg.NewerStateFile.Is(err) { // one that is missing or damaged is replaced
		return Handover{}, err
	}
	entry, err := s.entry(d)
	if err != nil {
		return Handover{}, s.explain(err)
	}
	variables, handover := setup.collect(earlier, d.variables)
	// A running service is touched only once the new one has all it needs.
	if err := variables.write(s.File()); err != nil {
		return handover, err
	}
	if _, err = remove(entry); err == nil {
		err = entry.Install()
	}
	if err != nil {
		if earlier.Version == 0 {
			_ = os.Remove(s.File()) // no secrets are left for a service that never was
		}
		return handover, s.explain(err)
	}
	if s.Manager == Systemd {
		linger(ctx)
	}
	return handover, s.explain(entry.Start())
}

// Uninstall stops and removes the service and its variables, and reports whether there was one.
func (s *Service) Uninstall() (found bool, err error) {
	entry, err := s.entry(definition{})
	if err == nil {
		found, err = remove(entry)
	}
	if err != nil {
		return found, s.explain(err)
	}
	return found, os.RemoveAll(s.File())
}

func remove(entry kardianos.Service) (found bool, err error) {
	// Stopping comes first: it waits for a stop that is under way, which the library takes for no service at all.
	stopErr := entry.Stop() // some managers refuse to stop what is not running
	switch status, err := entry.Status(); {
	case errors.Is(err, kardianos.ErrNotInstalled):
		return false, nil
	case status == kardianos.StatusRunning && stopErr != nil:
		return true, stopErr
	}
	return true, entry.Uninstall()
}

func (s *Service) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case s.Manager == Windows && errors.Is(err, fs.ErrPermission):
		return msg.ServiceNeedsAdministrator.With()
	}
	return msg.ServiceRefused.With("manager", s.Manager, "detail", err, "log", s.Log())
}

// Status is what the manager knows.
type Status struct {
	Manager   Manager `json:"manager,omitempty"`
	Installed bool    `json:"installed"`
	Started   bool    `json:"started"`
	// AfterLogout reports whether the service runs while its user is not logged in.
	AfterLogout bool `json:"after_logout"`
	// Variables are the names of those that were kept.
	Variables []string `json:"variables"`
}

// Status asks the manager.
func (s *Service) Status(ctx context.Context) (Status, error) {
	entry, err := s.entry(definition{})
	if err != nil {
		return Status{}, s.explain(err)
	}
	state, err := entry.Status()
	if s.Manager == Windows && errors.Is(err, fs.ErrPermission) { // the library asks for the right to stop it, too
		state, err = queryWindows(ctx)
	}
	installed := !errors.Is(err, kardianos.ErrNotInstalled)
	if installed && err != nil && s.Manager != Systemd { // under systemd, the error only means that the unit has failed
		return Status{}, s.explain(err)
	}
	started := state == kardianos.StatusRunning && (s.Manager != Systemd || active(ctx))
	saved, _ := readEnvironment(s.File()) // a file that cannot be read has no variables
	return Status{
		Manager: s.Manager, Installed: installed, Started: started,
		AfterLogout: installed && (s.Manager == Windows || s.Manager == Systemd && lingers(ctx)),
		Variables:   append([]string{}, slices.Sorted(maps.Keys(saved.Values))...),
	}, nil
}

// queryWindows needs no administrator. The names of states are the same in every language.
func queryWindows(ctx context.Context) (kardianos.Status, error) {
	said, err := ask(ctx, "sc.exe", "query", name)
	if strings.Contains(said, "RUNNING") {
		return kardianos.StatusRunning, err
	}
	return kardianos.StatusStopped, err
}
