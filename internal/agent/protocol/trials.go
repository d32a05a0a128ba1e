package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/base/staging"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/model/params"
)

// The runner on one of a sweep's machines has a backlog of trials in place of a job. In its folder:
//
//	backlog/TIME.json  the trials of one handout, in order
//	taken              the names of the trials' folders, one a line, as they are begun
//
// Each trial has a folder of its own, trials/NAME, which is laid out as an attempt's. The runner takes a trial by making that folder.
// The controller withdraws one by making a file of that name, so only one of the two can succeed.

// The requests to a runner that has a backlog.
const (
	// NoMore says that it need not wait for further trials.
	NoMore Request = "no-more"
	// Proven says that a trial has succeeded somewhere, so that failures here are not the job's fault.
	Proven Request = "proven"
)

// FailuresToGiveUp is how many of the first trials must all fail for a sweep to stop.
const FailuresToGiveUp = 3

// Trial is an entry of a backlog.
type Trial struct {
	Folder string            `json:"folder"`
	Origin checkpoint.Origin `json:"origin"`
	Values params.Values     `json:"values"`
	Resume inputs.Resume     `json:"resume"`
}

// Handout changes a backlog. It may be repeated.
type Handout struct {
	Add []Trial `json:"add,omitempty"`
	// Withdraw names folders.
	Withdraw []string  `json:"withdraw,omitempty"`
	Ask      []Request `json:"ask,omitempty"`
	// TakenFrom is [Receipt.TakenTo] of an earlier handout, or 0.
	TakenFrom int64 `json:"taken_from,omitempty"`
}

// Receipt answers a [Handout].
type Receipt struct {
	// Withdrawn are those that will never begin here, and Taken those that have.
	Withdrawn []string `json:"withdrawn,omitempty"`
	Taken     []string `json:"taken,omitempty"`
	TakenTo   int64    `json:"taken_to"`
}

// TrialsDir is in the job's folder, and has a copy of that for each trial. No transfer or checkpoint takes a folder of that name.
const TrialsDir = staging.Prefix + "trials"

// TrialDir returns where the trial of that run works.
func TrialDir(jobDir, run string) string { return path.Join(jobDir, TrialsDir, run) }

// Backlog is the trials of the runner in that folder.
type Backlog struct{ Folder Folder }

const backlogDir, takenFile, trialFolders = "backlog", "taken", "trials"

func (b Backlog) trialsDir() string { return filepath.Join(b.Folder.Root(), trialFolders) }

// TrialFolderOf returns the trial's folder of that name.
func TrialFolderOf(root, name string) Folder {
	return Folder(filepath.Join(root, trialFolders, filepath.Base(name)))
}

// TrialFolder is [TrialFolderOf] for one of this backlog's trials.
func (b Backlog) TrialFolder(name string) Folder { return TrialFolderOf(b.Folder.Root(), name) }

// Apply is the controller's side.
func (b Backlog) Apply(h Handout, now time.Time) (r Receipt, err error) {
	if err := b.add(h.Add, now); err != nil {
		return r, err
	}
	if len(h.Withdraw) > 0 { // the folder may be missing, if the handout with those trials never arrived
		_ = os.MkdirAll(b.trialsDir(), 0o700) // without it, none is withdrawn
	}
	named := slices.Clone(h.Withdraw)
	for _, name := range named {
		if file, err := os.OpenFile(string(b.TrialFolder(name)), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600); err == nil {
			_ = file.Close() // it is empty
		}
	}
	for _, trial := range h.Add { // report on added trials too, because an earlier call whose answer was lost may have withdrawn one
		named = append(named, trial.Folder)
	}
	for _, name := range named {
		if info, err := os.Stat(string(b.TrialFolder(name))); err == nil && !info.IsDir() {
			r.Withdrawn = append(r.Withdrawn, name)
		}
	}
	for _, request := range h.Ask {
		if _, err := b.Folder.Ask(request); err != nil {
			return r, err
		}
	}
	r.Taken, r.TakenTo, err = b.taken(h.TakenFrom)
	return r, err
}

func (b Backlog) add(trials []Trial, now time.Time) error {
	if len(trials) == 0 {
		return nil
	}
	dir := b.Folder.Path(backlogDir)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.MkdirAll(b.trialsDir(), 0o700)); err != nil {
		return err
	}
	return WriteJSON(filepath.Join(dir, fmt.Sprintf("%020d-%s.json", now.UnixNano(), filepath.Base(trials[0].Folder))), trials)
}

func (b Backlog) taken(from int64) (names []string, to int64, err error) {
	file, err := os.Open(b.Folder.Path(takenFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, from, nil
	} else if err != nil {
		return nil, from, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, from, math.MaxInt64-from))
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	return strings.Fields(string(data)), from + int64(len(data)), err
}

// Read returns the trials of the handouts that are not in read, and adds those to it.
func (b Backlog) Read(read map[string]bool) (all []Trial) {
	entries, _ := os.ReadDir(b.Folder.Path(backlogDir)) // there may be none yet
	for _, entry := range entries {
		var trials []Trial
		name := entry.Name()
		if !read[name] && path.Ext(name) == ".json" && ReadJSON(filepath.Join(b.Folder.Path(backlogDir), name), &trials) == nil {
			read[name], all = true, append(all, trials...)
		}
	}
	return all
}

// Take reports whether a trial is this runner's: it has made its folder, now or before.
func (b Backlog) Take(t Trial) (bool, error) {
	folder := string(b.TrialFolder(t.Folder))
	if err := os.Mkdir(folder, 0o700); !errors.Is(err, fs.ErrExist) {
		return err == nil, err
	}
	info, err := os.Stat(folder)
	return err == nil && info.IsDir(), err
}

// Begin readies the folder of a trial that has been taken, and lets the controller know. It may be repeated. logDir is as in [Spec].
func (b Backlog) Begin(t Trial, logDir string) error {
	f := b.TrialFolder(t.Folder)
	if logDir != "" {
		f.linkLog(filepath.Join(logDir, filepath.Base(t.Folder), JobLogFile))
	}
	_ = os.Symlink(b.Folder.Path(LeaseFile), f.Path(LeaseFile)) // without the link, the trial sees no controller and tells the chat itself
	err := errors.Join(os.MkdirAll(f.Path("requests"), 0o700), Create(f.request(Go)), Create(f.Path(JobLogFile)), Create(f.Path(EventsFile)))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(b.Folder.Path(takenFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + t.Folder + "\n") // a full disk may have left half a line
	return errors.Join(err, file.Close())
}
