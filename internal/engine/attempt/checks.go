package attempt

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// This file checks, in preflight, what a run sends and where its results land.

// Check says what will be sent, and refuses what cannot be. Of a named machine's files it says only what is new.
// sharedDirs are the markets' shared folders, which take no room on a machine's disk.
func (u *Uploads) Check(here bool, sharedDirs []string) error {
	uploads, err := u.list(here, nil)
	u.checked, u.checkedAt = uploads, u.log.Now()
	for _, up := range uploads {
		changed, _ := up.now.Listing.Since(up.last.Listing)
		if u.run.Job.Machine == "" || len(up.last.Listing) == 0 {
			u.announceUpload(up)
		} else if !slices.Equal(up.now.Withheld, up.last.Withheld) {
			u.announceWithheld(up)
		}
		if !u.toSharedDisk(up, sharedDirs) {
			u.Bytes, u.NewBytes = u.Bytes+up.Bytes, u.NewBytes+changed.Bytes()
		}
	}
	if err != nil {
		return err
	}
	layout := transfer.Layout{}
	for _, up := range uploads {
		layout.Add(up.Bundle, up.dest)
	}
	lines := []string{u.run.Job.Install, u.run.Job.Setup, u.run.Job.Script, commandLine(u.run.Job.Command), commandLine(u.run.Job.ResumeCommand)}
	if err := u.checkTokens(uploads, lines); err != nil {
		return err
	}
	u.run.PowerOff = layout.PowerOff(lines...)
	if u.run.PowerOff != "" && len(u.run.Pool.Markets) > 0 {
		u.log.Warn(msg.JobPowersOff.With("command", u.run.PowerOff))
	}
	return u.checkScripts(layout, lines)
}

// toSharedDisk reports whether an upload goes to a market's shared folder, which takes no room on the machine's disk.
func (u *Uploads) toSharedDisk(up upload, sharedDirs []string) bool {
	dest := up.dest
	if !path.IsAbs(dest) {
		dest = path.Join(u.run.Job.RemoteDir, dest)
	}
	return slices.ContainsFunc(sharedDirs, func(dir string) bool { return protocol.OnSharedDisk(dest, dir) })
}

func (u *Uploads) announceUpload(up upload) {
	const large = 1 << 30
	u.log.Notice(msg.WillSend.With("path", up.source, "files", up.Files, "size", event.Bytes(up.Bytes)))
	if len(up.LeftOut) > 0 {
		u.log.Notice(msg.LeftOut.With("count", len(up.LeftOut), "names", msg.Few(up.LeftOut)))
	}
	u.announceWithheld(up)
	if store, _ := u.storage.Reachable(); up.Bytes > large && (store == nil || !up.data) { // preflight checks the store next
		u.log.Warn(msg.LargeUpload.With("size", event.Bytes(up.Bytes)))
	}
}

func (u *Uploads) announceWithheld(up upload) {
	if len(up.Credentials) > 0 {
		u.log.Warn(msg.CredentialsLeftOut.With("count", len(up.Credentials), "names", msg.Few(up.Credentials), "first", up.Credentials[0]))
	}
	if len(up.OwnSecrets) > 0 {
		u.log.Warn(msg.OwnSecretsLeftOut.With("count", len(up.OwnSecrets), "names", msg.Few(up.OwnSecrets)))
	}
}

func commandLine(command []string) string {
	if len(command) == 1 && strings.Contains(command[0], " ") {
		return command[0]
	}
	return shell.Quote(command...)
}

// checkTokens refuses a job that would take an account's token to a rented machine, or that runs a file which stays here for holding one.
func (u *Uploads) checkTokens(uploads []upload, lines []string) error {
	text := strings.Join(lines, "\n")
	for _, up := range uploads {
		for _, name := range up.OwnSecrets {
			if path.Ext(name) != ".yaml" && !strings.HasSuffix(name, "/") && slices.Contains(strings.Fields(strings.ReplaceAll(text, "./", "")), name) {
				return msg.HoldsOwnSecret.With("path", filepath.Join(up.source, name))
			}
		}
	}
	switch secrets := u.ownSecrets(); {
	case len(u.run.Pool.Markets) == 0:
	case secrets.In(strings.Join(u.run.Job.Env, "\n")):
		return msg.HoldsOwnSecret.With("path", "--env")
	case secrets.In(text):
		return msg.HoldsOwnSecret.With("path", "-- COMMAND")
	}
	return nil
}

// checkScripts refuses a job that would get its machine only to fail at a carriage return.
func (u *Uploads) checkScripts(layout transfer.Layout, lines []string) error {
	run, others := layout.WindowsScripts(lines...)
	if len(run) > 0 {
		return msg.WindowsScript.With("file", run[0])
	} else if len(others) > 0 {
		u.log.Warn(msg.OtherWindowsScripts.With("file", others[0], "count", len(others)))
	}
	return nil
}

// CheckLanding makes sure that results can land, without creating their folder yet.
func (r *Results) CheckLanding() error {
	if r.run.Job.Output == "" {
		return nil
	}
	for dir := r.run.Job.OutputTo; ; dir = filepath.Dir(dir) {
		probe, err := os.MkdirTemp(dir, ".snipe-")
		if err == nil {
			return os.Remove(probe)
		}
		if !errors.Is(err, os.ErrNotExist) || dir == filepath.Dir(dir) {
			return msg.OutputUnwritable.With("dir", r.run.Job.OutputTo, "detail", err)
		}
	}
}

// Layout returns, once the uploads have been checked, the names at the top of the work directory and the paths that --data fills.
func (u *Uploads) Layout() (sent, data []string) {
	for _, up := range u.checked {
		switch {
		case up.data && up.Single():
			data = append(data, path.Join(up.dest, filepath.Base(up.source)))
		case up.data:
			data = append(data, path.Clean(up.dest))
		default:
			for _, entry := range up.Entries() {
				top, _, _ := strings.Cut(entry.Name, "/")
				sent = append(sent, top)
			}
		}
	}
	slices.Sort(sent)
	return slices.Compact(sent), data
}
