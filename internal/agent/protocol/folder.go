package protocol

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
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
	LimitsFile    = "limits.json"
	NewLimitsFile = "new-limits.json"
	KeyFile       = "key"
	WantsKeyFile  = "wants-key"
)

// FolderOf returns the folder of that name.
func FolderOf(root, name string) Folder {
	return Folder(filepath.Join(root, "attempts", filepath.Base(name)))
}

func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }
func (f Folder) Root() string            { return filepath.Dir(filepath.Dir(string(f))) }
func (f Folder) Lock() *flock.Flock      { return flock.New(f.Path("lock")) }

func (f Folder) request(r Request) string {
	return f.Path(filepath.Join("requests", filepath.Base(string(r))))
}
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

// Alive reports whether the agent still runs. A late heartbeat alone may be a busy disk.
func (f Folder) Alive() bool {
	if !f.Started() {
		return false
	}
	lock := f.Lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return err != nil || !free
}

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

// CheckProtocol refuses a folder that a newer snipe has laid out.
func (f Folder) CheckProtocol() error {
	text, _ := os.ReadFile(f.Path(ProtocolFile)) // it may not be laid out yet
	if version, _ := strconv.Atoi(string(text)); version > Version {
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
	if spec.Key != nil {
		if err := atomicfile.Write(f.Path(KeyFile), spec.Key); err != nil {
			return err
		}
		spec = spec.WithSecretsSealed()
	}
	return errors.Join(f.WriteSpec(spec), Create(f.Path(JobLogFile)), Create(f.Path(EventsFile)))
}

// linkLog puts the log on another disk. If that is full or may not be written, the log stays in the folder.
func (f Folder) linkLog(target string) {
	if os.MkdirAll(filepath.Dir(target), 0o700) == nil && Create(target) == nil {
		_ = os.Symlink(target, f.Path(JobLogFile))
	}
}

func (f Folder) WriteSpec(spec Spec) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return atomicfile.Write(f.Path(SpecFile), data)
}

func (f Folder) ReadSpec() (spec Spec, err error) {
	data, err := os.ReadFile(f.Path(SpecFile))
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	return spec, err
}

// TakeSpec reads the spec and, unless the agent may be started again, deletes it, so that
// its secrets and its right to shut down end with this process.
func (f Folder) TakeSpec() (spec Spec, err error) {
	if spec, err = f.ReadSpec(); err != nil {
		return spec, err
	}
	if spec.Batch() == nil && spec.BootScript == "" {
		err = os.Remove(f.Path(SpecFile))
	}
	if spec.Protocol > Version {
		return spec, fmt.Errorf("the spec has protocol %d, and this agent %d", spec.Protocol, Version)
	}
	return spec, err
}

func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Touch sets a file's time from the given clock. It needs no free space once the file exists.
func Touch(path string, now time.Time) error {
	return errors.Join(Create(path), os.Chtimes(path, now, now))
}

func Create(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// TouchedWithin reports whether a file was touched in the last d.
func TouchedWithin(path string, d time.Duration, now time.Time) bool {
	info, err := os.Stat(path)
	return err == nil && now.Sub(info.ModTime()).Abs() < d
}

// Asleep reports whether an agent that ran here in an earlier boot has yet to run in this one.
func (f Folder) Asleep(boot string) bool {
	last, err := os.ReadFile(f.Path(BootFile))
	return err == nil && string(last) != boot && Exists(f.Path(SpecFile))
}

// MayBeOwners reports whether this boot comes after the job, on a machine that does not wake by itself.
func (f Folder) MayBeOwners() bool {
	spec, err := f.ReadSpec()
	return err == nil && spec.Over && !spec.Spot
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
	// A controller that has come back already has touched the lease again.
	lease, err := os.Stat(f.Path(LeaseFile))
	return Sleep{info.ModTime(), err == nil && info.ModTime().Sub(lease.ModTime()) < LeaseTime}
}
