package agent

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

// folder is an attempt's directory. It is on the system disk, and holds only small files.
type folder string

func folderOf(root, name string) folder {
	return folder(filepath.Join(root, "attempts", filepath.Base(name)))
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }
func (f folder) protocol() string        { return f.path("protocol") }
func (f folder) spec() string            { return f.path("spec.json") }
func (f folder) events() string          { return f.path("events.jsonl") }
func (f folder) jobLog() string          { return f.path("job.log") }
func (f folder) agentLog() string        { return f.path("agent.log") }
func (f folder) heartbeat() string       { return f.path("heartbeat") }
func (f folder) lease() string           { return f.path("lease") }
func (f folder) boot() string            { return f.path("boot") }
func (f folder) limits() string          { return f.path("limits.json") }
func (f folder) newLimits() string       { return f.path("new-limits.json") }
func (f folder) key() string             { return f.path("key") }
func (f folder) wantsKey() string        { return f.path("wants-key") }
func (f folder) root() string            { return filepath.Dir(filepath.Dir(string(f))) }
func (f folder) lock() *flock.Flock      { return flock.New(f.path("lock")) }

func (f folder) request(r Request) string {
	return f.path(filepath.Join("requests", filepath.Base(string(r))))
}
func (f folder) asked(r Request) bool { return exists(f.request(r)) }

// ask creates a request and reports whether it is new.
func (f folder) ask(r Request) (first bool, err error) {
	file, err := os.OpenFile(f.request(r), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, file.Close()
}

// started reports whether an agent ever ran here.
func (f folder) started() bool { return exists(f.heartbeat()) }

// alive reports whether the agent still runs. A late heartbeat alone may be a busy disk.
func (f folder) alive() bool {
	if !f.started() {
		return false
	}
	lock := f.lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return err != nil || !free
}

// siblings returns the other attempts whose agents were started.
func (f folder) siblings() []folder {
	parent := filepath.Dir(string(f))
	entries, _ := os.ReadDir(parent) // f itself is in it
	var others []folder
	for _, entry := range entries {
		if other := folder(filepath.Join(parent, entry.Name())); other != f && other.started() {
			others = append(others, other)
		}
	}
	return others
}

// checkProtocol refuses a folder that a newer snipe has laid out.
func (f folder) checkProtocol() error {
	text, _ := os.ReadFile(f.protocol()) // it may not be laid out yet
	if version, _ := strconv.Atoi(string(text)); version > Protocol {
		return fmt.Errorf("%s has protocol %d, which needs a newer snipe", f, version)
	}
	return nil
}

// log is where the job's output really is.
func (f folder) log() joblog.Log {
	target, _ := os.Readlink(f.jobLog()) // empty if it is no link
	return joblog.Log(cmp.Or(target, f.jobLog()))
}

// layOut readies the folder for an agent. The follower's files exist from now on, however long that takes to start.
func (f folder) layOut(spec Spec) error {
	for _, other := range f.siblings() {
		if !other.alive() { // a power cut leaves its reserves behind, perhaps on a full disk
			other.releaseReserves()
		}
	}
	if err := os.MkdirAll(f.path("requests"), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(f.protocol(), []byte(strconv.Itoa(Protocol))); err != nil {
		return err
	}
	if spec.LogDir != "" {
		f.linkLog(filepath.Join(spec.LogDir, filepath.Base(string(f)), "job.log"))
	}
	if spec.Key != nil {
		if err := atomicfile.Write(f.key(), spec.Key); err != nil {
			return err
		}
		spec = spec.sealed()
	}
	return errors.Join(f.writeSpec(spec), create(f.jobLog()), create(f.events()))
}

// linkLog puts the log on another disk. If that is full or may not be written, the log stays in the folder.
func (f folder) linkLog(target string) {
	if os.MkdirAll(filepath.Dir(target), 0o700) == nil && create(target) == nil {
		_ = os.Symlink(target, f.jobLog())
	}
}

func (f folder) writeSpec(spec Spec) error {
	data, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return atomicfile.Write(f.spec(), data)
}

func (f folder) readSpec() (spec Spec, err error) {
	data, err := os.ReadFile(f.spec())
	if err == nil {
		err = json.Unmarshal(data, &spec)
	}
	return spec, err
}

// takeSpec reads the spec and, unless the agent may be started again, deletes it, so that
// its secrets and its right to shut down end with this process.
func (f folder) takeSpec() (spec Spec, err error) {
	if spec, err = f.readSpec(); err != nil {
		return spec, err
	}
	if spec.batch() == nil && spec.BootScript == "" {
		err = os.Remove(f.spec())
	}
	if spec.Protocol > Protocol {
		return spec, fmt.Errorf("the spec has protocol %d, and this agent %d", spec.Protocol, Protocol)
	}
	return spec, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// touch sets a file's time from the given clock. It needs no free space once the file exists.
func touch(path string, now time.Time) error {
	return errors.Join(create(path), os.Chtimes(path, now, now))
}

func create(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// touchedWithin reports whether a file was touched in the last d.
func touchedWithin(path string, d time.Duration, now time.Time) bool {
	info, err := os.Stat(path)
	return err == nil && now.Sub(info.ModTime()).Abs() < d
}
