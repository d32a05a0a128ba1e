package helper

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/replica"
	"github.com/gpu-snipe/snipe/internal/base/staging"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

// tidy reports on job folders, and unless it is only to peek, removes those that hold nothing unique.
func (h helper) tidy() (reports []protocol.FolderReport, err error) {
	var folders []protocol.JobFolder
	if err := json.NewDecoder(h.stdin).Decode(&folders); err != nil {
		return nil, err
	}
	sent, needed := protocol.SentRecords(h.Root, h.Hostname).Sent(), append(h.jobDirs(), h.Home, h.Root)
	for _, folder := range folders {
		folder.Dir = path.Clean(folder.Dir)
		report := h.inspect(folder, sent)
		report.InUse = report.InUse || !path.IsAbs(folder.Dir) || slices.ContainsFunc(needed, func(dir string) bool {
			_, holds := protocol.Below(folder.Dir, dir)
			return holds
		})
		if !h.Peek && report.Expendable() {
			err := os.RemoveAll(folder.Dir)
			if report.Removed = err == nil; err != nil {
				report.Problem = err.Error()
			}
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// jobDirs returns the folders of the jobs that have not ended. A shared server's job has no spec on the disk, and is known once it has begun.
func (h helper) jobDirs() (dirs []string) {
	for _, attempt := range protocol.FolderOf(h.Root, "tidy").Siblings() {
		if spec, err := attempt.ReadAnySpec(); err == nil {
			dirs = append(dirs, spec.Dir)
		} else if attempt.Alive() {
			for _, record := range attempt.Records() {
				if started, ok := record.Event.Body.(*event.Started); ok {
					dirs = append(dirs, started.Dir)
				}
			}
		}
	}
	return dirs
}

func (h helper) inspect(folder protocol.JobFolder, sent replica.Sent) protocol.FolderReport {
	const maxExamples = 5
	report := protocol.FolderReport{Dir: folder.Dir}
	info, err := os.Lstat(folder.Dir)
	if report.Missing = errors.Is(err, fs.ErrNotExist); report.Missing {
		return report
	}
	report.InUse = err == nil && !info.IsDir()
	changedSince := h.changedSince(folder.Attempt)
	err = filepath.WalkDir(folder.Dir, func(file string, item fs.DirEntry, err error) error {
		if err != nil || item.IsDir() {
			return err
		}
		info, err := item.Info()
		if err != nil {
			return err
		}
		report.Bytes += info.Size()
		byteCode := path.Base(path.Dir(file)) == "__pycache__" && path.Ext(file) == ".pyc"
		if byteCode || sent.Has(file, info) || h.isSafe(folder, file) && !changedSince(info) {
			return nil
		}
		if report.Unique++; report.Unique <= maxExamples {
			name, _ := protocol.Below(folder.Dir, file)
			report.Examples = append(report.Examples, name)
		}
		return nil
	})
	if err != nil {
		report.Problem = err.Error()
	}
	return report
}

// changedSince returns a test of whether a file is newer than an attempt's last event. Without a record of that, every file is.
func (h helper) changedSince(attempt string) func(fs.FileInfo) bool {
	events, err := os.Stat(protocol.FolderOf(h.Root, attempt).Path(protocol.EventsFile))
	return func(file fs.FileInfo) bool {
		return attempt != "" && (err != nil || file.ModTime().After(events.ModTime()))
	}
}

// isSafe reports whether a file lies under one of the folder's safe paths.
// A file that snipe set aside never does, because no transfer or checkpoint includes it.
func (h helper) isSafe(folder protocol.JobFolder, file string) bool {
	name, _ := protocol.Below(folder.Dir, file)
	return !strings.Contains("/"+name, "/"+staging.Prefix) && slices.ContainsFunc(folder.Safe, func(value string) bool {
		return value != "" && protocol.Declares(h.Home, folder.Dir, value, file)
	})
}
