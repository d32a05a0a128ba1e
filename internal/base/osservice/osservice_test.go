package osservice

import (
	"context"
	"encoding/xml"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	kardianos "github.com/kardianos/service"

	"github.com/gpu-snipe/snipe/internal/msg"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// systemd's own parser must find the program, and have no complaint.
func TestSystemdAcceptsTheUnitWhateverThePaths(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil && os.Getenv("SNIPE_TEST_EVERYTHING") == "" || runtime.GOOS != "linux" {
		t.Skip("systemd-analyze is not installed")
	}
	for _, folder := range []string{"my 100%h 显卡 {{x}}", `o'brien "$HOME" \n`} {
		dir := filepath.Join(t.TempDir(), folder)
		d := definition{executable: filepath.Join(dir, "snipe"), variables: map[string]string{"SNIPE_HOME": dir}}
		unit := filepath.Join(t.TempDir(), "snipe.service")
		must(t, errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(d.executable, []byte("#!/bin/sh\n"), 0o700), os.WriteFile(unit, []byte(d.unit()), 0o600)))
		verify := exec.CommandContext(t.Context(), "systemd-analyze", "--user", "--man=no", "verify", unit)
		verify.Env = []string{"HOME=" + t.TempDir(), "XDG_RUNTIME_DIR=" + t.TempDir()}
		if said, err := verify.CombinedOutput(); err != nil || strings.Contains(string(said), "snipe.service") || strings.Contains(d.unit(), "{") {
			t.Errorf("%v: %s\n%s", err, said, d.unit())
		}
	}
}

func TestThePlistGivesBackItsPaths(t *testing.T) {
	const dir = `/Users/a & <b> "显卡" {{x}}`
	text := definition{executable: dir + "/snipe", logFile: dir + "/log", variables: map[string]string{"SNIPE_HOME": dir}}.plist()
	var got struct {
		Arguments []string `xml:"dict>array>string"`
		Variables []string `xml:"dict>dict>string"`
		Strings   []string `xml:"dict>string"`
	}
	must(t, xml.Unmarshal([]byte(text), &got))
	want := []string{dir + "/snipe", "daemon", dir, "snipe", dir + "/log", dir + "/log"}
	if !slices.Equal(slices.Concat(got.Arguments, got.Variables, got.Strings), want) || strings.Contains(text, "{") {
		t.Error(text)
	}
}

func TestWhatIsKeptAndWhatIsMissed(t *testing.T) {
	shell := map[string]string{"PATH": "/bin", "TOKEN": "new", "WANDB": "w", "UNRELATED": "x", "SNIPE_HOME": "relative"}
	earlier := environment{Values: map[string]string{"TOKEN": "old", "HTTPS_PROXY": "gone"}, Extra: []string{"WANDB"}}
	variables := Variables{Getenv: func(name string) string { return shell[name] }, Needed: []string{"HOOK", "SNIPE_HOME"}, Optional: []string{"TOKEN", "OTHER_TOKEN"}}
	next, handover := variables.collect(earlier, map[string]string{"SNIPE_HOME": "/absolute"})
	if want := (Handover{Kept: []string{"PATH", "TOKEN", "WANDB"}, Unset: []string{"HOOK", "HTTPS_PROXY"}}); !reflect.DeepEqual(handover, want) || len(next.Values) != 3 || next.Values["TOKEN"] != "new" {
		t.Errorf("%+v, %+v", handover, next)
	}
}

func TestOnlyTheServiceGetsTheKeptVariables(t *testing.T) {
	path := filepath.Join(t.TempDir(), "service.json")
	must(t, environment{Version: environmentFormat, Values: map[string]string{"TOKEN": "kept", "SSH_AUTH_SOCK": path + ".gone"}}.write(path))
	t.Setenv("TOKEN", "the shell's")
	t.Setenv("SSH_AUTH_SOCK", "the manager's")
	for _, c := range []struct{ file, want string }{{"", "the shell's, the manager's"}, {path, "kept, the manager's"}} {
		t.Setenv(environmentVariable, c.file)
		got := ""
		must(t, Host(t.Context(), func(context.Context) error {
			got = os.Getenv("TOKEN") + ", " + os.Getenv("SSH_AUTH_SOCK")
			return nil
		}))
		if got != c.want {
			t.Errorf("with %q: %s", c.file, got)
		}
	}
	for text, want := range map[string]*msg.Template{`{"version": 2}`: msg.NewerStateFile, `{"values": {"TOKEN": hidden`: msg.ServiceFileUnusable} {
		t.Setenv(environmentVariable, path)
		must(t, os.WriteFile(path, []byte(text), 0o600))
		if err := Host(t.Context(), func(context.Context) error { return nil }); !want.Is(err) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestANewerSnipesVariablesAreNotReplaced(t *testing.T) {
	s := &Service{stateDir: t.TempDir()}
	must(t, environment{Version: environmentFormat + 1}.write(s.File()))
	if _, err := s.Install(t.Context(), Setup{}); !msg.NewerStateFile.Is(err) {
		t.Error(err)
	}
}

func TestAProgramThatWillVanishIsRefused(t *testing.T) {
	temp, home := t.TempDir(), t.TempDir()
	for path, want := range map[string]bool{
		temp + "/unpacked/snipe": true, home + "/go-build123/b001/exe/snipe": true, home + "/cache/0a/" + strings.Repeat("0a", 32) + "-d/snipe": true,
		home + "/go/bin/snipe": false, temp + "-not/snipe": false,
	} {
		if fleeting(path, temp) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

// windowsManager behaves as the library does under Windows: Run returns only after a request to stop.
type windowsManager struct {
	kardianos.System
	stop    chan struct{}
	stopped bool
}

type windowsEntry struct {
	kardianos.Service
	manager *windowsManager
	program kardianos.Interface
}

func (m *windowsManager) New(program kardianos.Interface, _ *kardianos.Config) (kardianos.Service, error) {
	return windowsEntry{manager: m, program: program}, nil
}

func (e windowsEntry) Run() error {
	err := e.program.Start(e)
	<-e.manager.stop
	err = errors.Join(err, e.program.Stop(e))
	time.Sleep(time.Second)
	e.manager.stopped = true
	return err
}

func (windowsEntry) SystemLogger(chan<- error) (kardianos.Logger, error) {
	return nil, errors.ErrUnsupported
}

func TestWindowsHearsOfAStopOnlyOnceTheDaemonHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		manager, start := &windowsManager{stop: make(chan struct{})}, time.Now()
		time.AfterFunc(time.Hour, func() { close(manager.stop) })
		must(t, hostUnder(t.Context(), manager, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Minute)
			return ctx.Err()
		}))
		if !manager.stopped || time.Since(start) < time.Hour+time.Minute {
			t.Errorf("stopped: %v, after %v", manager.stopped, time.Since(start))
		}
	})
}

func TestADaemonThatFailsUnderWindowsEndsTheProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		manager, failure := &windowsManager{stop: make(chan struct{})}, errors.New("no ledger")
		if err := hostUnder(t.Context(), manager, func(context.Context) error { return failure }); !errors.Is(err, failure) {
			t.Error(err)
		}
		close(manager.stop)
		time.Sleep(time.Minute)
	})
}
