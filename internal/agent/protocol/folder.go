package protocol

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/joblog"
)

// Folder is an attempt's directory. It is on the system disk, and holds only small files.
type Folder string

// The files of a folder. The package's documentation says what they are for.
const (
	ProtocolFile  = "protocol"
	SpecFile      = "spec.json"
	EventsFile    = "events.jsonl"
	JobLogFile    = "job.log"
	AgentLogFile  = "agent.log"
	HeartbeatFile = "heartbeat"
	LeaseFile     = "lease"
	BootFile      = "boot"
	EndedSpecFile = "ended-spec.json"
	DeadlineFile  = "deadline.json"
	ExtendedFile  = "extended.json"
	CardsFile     = "cards.json"
	MetricsFile   = "metrics.json"
	KeyFile       = "key"
	WantsKeyFile  = "wants-key"
)

// FolderOf returns the folder of that name.
func FolderOf(root, name string) Folder {
	return Folder(filepath.Join(root, "attempts", filepath.Base(name)))
}

// Path returns the path of one of the folder's files.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Root is the folder that holds all of the agent's files.
func (f Folder) Root() string { return filepath.Dir(filepath.Dir(string(f))) }

// Call returns a call about this folder.
func (f Folder) Call(v Verb) Call {
	if filepath.Base(filepath.Dir(string(f))) == trialFolders {
		return Call{Verb: v, Root: f.Root(), Trial: filepath.Base(string(f))}
	}
	return Call{Verb: v, Root: f.Root(), Folder: filepath.Base(string(f))}
}

// Lock returns the lock that the runner holds.
func (f Folder) Lock() *flock.Flock { return flock.New(f.Path("lock")) }

func (f Folder) request(r Request) string {
	return f.Path(filepath.Join("requests", filepath.Base(string(r))))
}

// Asked reports whether a request has been made.
func (f Folder) Asked(r Request) bool { return Exists(f.request(r)) }

// Ask creates a request and reports whether it is new.
func (f Folder) Ask(r Request) (first bool, err error) {
	file, err := os.OpenFile(f.request(r), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, file.Close()
}

// Started reports whether an agent ever ran here.
func (f Folder) Started() bool { return Exists(f.Path(HeartbeatFile)) }

// Alive reports whether its runner still runs. A late heartbeat alone may be a busy disk.
func (f Folder) Alive() bool { return f.Started() && Locked(f.Path("lock")) }

// Attended reports whether the controller is there.
func (f Folder) Attended(now time.Time) bool { return TouchedWithin(f.Path(LeaseFile), LeaseTime, now) }

// Siblings returns the other attempts whose agents were started.
func (f Folder) Siblings() []Folder {
	parent := filepath.Dir(string(f))
	entries, _ := os.ReadDir(parent) // f itself is in it
	var others []Folder
	for _, entry := range entries {
		if other := Folder(filepath.Join(parent, entry.Name())); other != f && other.Started() {
			others = append(others, other)
		}
	}
	return others
}

// version returns 0 for a folder that has not been laid out.
func (f Folder) version() int {
	text, _ := os.ReadFile(f.Path(ProtocolFile))
	version, _ := strconv.Atoi(string(text))
	return version
}

// FromFirstRelease reports whether the folder's agent is one that has no guard beside it.
func (f Folder) FromFirstRelease() bool { return f.version() == firstRelease }

// CheckProtocol refuses a folder that a newer snipe has laid out.
func (f Folder) CheckProtocol() error {
	if version := f.version(); version > Version {
		return fmt.Errorf("%s has protocol %d, which needs a newer snipe", f, version)
	}
	return nil
}

// Log is where the job's output really is.
func (f Folder) Log() joblog.Log {
	target, _ := os.Readlink(f.Path(JobLogFile)) // empty if it is no link
	return joblog.Log(cmp.Or(target, f.Path(JobLogFile)))
}

// LayOut readies the folder for an agent. The follower's files exist from now on, however long that takes to start.
func (f Folder) LayOut(spec Spec) error {
	for _, other := range f.Siblings() {
		if !other.Alive() { // a power cut leaves its reserves behind, perhaps on a full disk
			other.ReleaseReserves()
		}
	}
	if err := os.MkdirAll(f.Path("requests"), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(f.Path(ProtocolFile), []byte(strconv.Itoa(Version))); err != nil {
		return err
	}
	if spec.LogDir != "" {
		f.linkLog(filepath.Join(spec.LogDir, filepath.Base(string(f)), "job.log"))
	}
	return errors.Join(f.WriteSpec(spec), Create(f.Path(JobLogFile)), Create(f.Path(EventsFile)))
}

// linkLog puts the log on another disk. If that is full or may not be written, the log stays in the folder.
func (f Folder) linkLog(target string) {
	if os.MkdirAll(filepath.Dir(target), 0o700) == nil && Create(target) == nil {
		_ = os.Symlink(target, f.Path(JobLogFile))
	}
}

// WriteSpec replaces the spec.
func (f Folder) WriteSpec(spec Spec) error { return WriteJSON(f.Path(SpecFile), spec) }

// ReadSpec returns the spec of a job that has not ended.
func (f Folder) ReadSpec() (spec Spec, err error) {
	err = ReadJSON(f.Path(SpecFile), &spec)
	return spec, err
}

// ReadAnySpec is ReadSpec for a job that may have ended.
func (f Folder) ReadAnySpec() (spec Spec, err error) {
	spec, err = f.ReadSpec()
	if errors.Is(err, fs.ErrNotExist) {
		err = ReadJSON(f.Path(EndedSpecFile), &spec)
	}
	return spec, err
}

// MarkEnded keeps the job from being run again if the machine goes off and wakes.
func (f Folder) MarkEnded() {
	err := os.Rename(f.Path(SpecFile), f.Path(EndedSpecFile))
	if err != nil {
		_ = os.Remove(f.Path(SpecFile)) // unlike a rename, this needs no room on the disk
	}
}

// DropSpec takes the job and its secrets off the disk, as far as it can.
func (f Folder) DropSpec() {
	for _, name := range []string{SpecFile, EndedSpecFile, KeyFile, WantsKeyFile} {
		_ = os.Remove(f.Path(name))
	}
}

// HasEnded reports whether a rental's job has ended. Its runner may still be saving, or waiting for the controller.
func (f Folder) HasEnded() bool { return !Exists(f.Path(SpecFile)) }

// HasSpec reports whether a runner would have anything to do here.
func (f Folder) HasSpec() bool { return Exists(f.Path(SpecFile)) || Exists(f.Path(EndedSpecFile)) }

// Records returns the events so far, without any line that a full disk has cut short.
func (f Folder) Records() (records []Record) {
	data, _ := os.ReadFile(f.Path(EventsFile)) // a folder that is not laid out has none
	for line := range bytes.Lines(data) {
		var r Record
		if json.Unmarshal(line, &r) == nil {
			records = append(records, r)
		}
	}
	return records
}

// OpenAgentLog opens the file that a runner's standard error goes to.
func (f Folder) OpenAgentLog() (*os.File, error) {
	return os.OpenFile(f.Path(AgentLogFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// CrashOutput returns the start of the runner's own log.
func (f Folder) CrashOutput() string {
	data, _ := os.ReadFile(f.Path(AgentLogFile)) // a runner that never started has none
	return strings.TrimSpace(string(data[:min(len(data), 500)]))
}

// Asleep reports whether an agent that ran here in an earlier boot has yet to run in this one.
func (f Folder) Asleep(boot string) bool {
	last, err := os.ReadFile(f.Path(BootFile))
	return err == nil && string(last) != boot && Exists(f.Path(SpecFile))
}

// Sleep is what the folder tells of the time before a wake.
type Sleep struct {
	Since time.Time
	// Attended is set if the controller was there as the machine went off, and so has acted on that.
	Attended bool
}

// LastSleep must be read before the heartbeat is touched.
func (f Folder) LastSleep() Sleep {
	info, err := os.Stat(f.Path(HeartbeatFile))
	if err != nil {
		return Sleep{}
	}
	// A controller that has already come back has touched its heartbeat again, so that may be the later of the two.
	lease, err := os.Stat(f.Path(LeaseFile))
	return Sleep{info.ModTime(), err == nil && info.ModTime().Sub(lease.ModTime()) < LeaseTime}
}
