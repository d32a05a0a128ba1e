package attempt

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// Uploads are the files that a run sends: its work directory and its data.
type Uploads struct {
	parts
	results *Results
	tokens  []string
	// Bytes is the room that they take on a machine's disk. It is known once they have been checked.
	Bytes int64
}

// upload is something to send, and where to, relative to the job's folder.
type upload struct {
	*transfer.Bundle
	source, dest string
	data         bool
}

// list lists the work directory and the data as they are now. A job here runs in its work directory itself.
func (u *Uploads) list(here bool, staged []inputs.Data) ([]upload, error) {
	var all []upload
	dir, secrets := u.run.Job.Workdir, u.ownSecrets()
	if info, err := os.Stat(dir); dir != "" && (err != nil || !info.IsDir()) {
		return nil, msg.WorkdirMissing.With("path", dir)
	}
	if dir != "" && !here {
		bundle, err := transfer.Workdir(dir, secrets, u.notInWorkdir()...)
		if err != nil {
			return nil, cannotSend(dir, err)
		}
		all = append(all, upload{bundle, dir, ".", false})
	}
	for _, entry := range u.run.Job.Data {
		source, dest := dataPaths(entry)
		if slices.ContainsFunc(staged, func(d inputs.Data) bool { return d.Source == source }) {
			continue
		}
		bundle, err := transfer.Data(source, secrets)
		if err != nil {
			return nil, cannotSend(source, err)
		}
		all = append(all, upload{bundle, source, dest, true})
	}
	return all, nil
}

func cannotSend(path string, err error) error {
	if msg.WorkdirTooLarge.Is(err) || msg.HoldsOwnSecret.Is(err) {
		return err
	}
	return msg.CannotSend.With("path", path, "detail", err)
}

// notInWorkdir lists what lies in the work directory and is not sent with it: an earlier run's results,
// which must not come back as this one's, and data sets that --data puts in the same place.
func (u *Uploads) notInWorkdir() (names []string) {
	if output := u.Spared().Output; output != "." && filepath.IsLocal(output) {
		names = append(names, output)
	}
	for _, entry := range u.run.Job.Data {
		source, dest := dataPaths(entry)
		if name := path.Clean(dest); name != "." && filepath.Join(u.run.Job.Workdir, name) == source {
			names = append(names, name)
		}
	}
	return names
}

// ownSecrets are what must never reach another machine.
func (u *Uploads) ownSecrets() transfer.Secrets {
	secrets := transfer.Secrets{Paths: []string{u.storage.config.Path, u.ledger.Home()}, Tokens: u.storage.config.Tokens()}
	if u.run.Job.File != "" && len(u.run.Job.Env)+len(u.run.Job.Notify) > 0 { // their values may be written out in it
		secrets.Paths = append(secrets.Paths, u.run.Job.File)
	}
	secrets.Tokens = append(secrets.Tokens, u.tokens...)
	for _, token := range secrets.Tokens {
		if _, private, pair := strings.Cut(token, ":"); pair { // a public and a private key
			secrets.Tokens = append(secrets.Tokens, private)
		}
	}
	return secrets
}

// Spared returns the paths that sending the work directory leaves alone.
func (u *Uploads) Spared() job.Rehearsal {
	return *cmp.Or(u.run.Job.Rehearses, &job.Rehearsal{Checkpoint: u.run.Job.Checkpoint, Output: u.run.Job.Output})
}

// Send sends the files to the job's folder dir, but for the data that is staged in the store. here is set if the machine is this computer.
func (u *Uploads) Send(ctx context.Context, host Host, timeout time.Duration, dir string, here bool, staged []inputs.Data) error {
	uploads, err := u.list(here, staged)
	if err != nil {
		return err
	}
	// A copy from this computer must not replace the job's newer work on the machine.
	keep := slices.DeleteFunc([]string{u.Spared().Checkpoint, u.Spared().Output}, func(path string) bool { return path == "" })
	for _, up := range uploads {
		if !up.data {
			u.results.saveSent(sentFiles{up.source, up.Inventory()})
		}
		var got transfer.Received
		err := host.Call(ctx, timeout, func(client agent.Client) (err error) {
			report := u.log.Upload(filepath.Base(up.source))
			got, err = client.Send(ctx, up.Bundle, agent.Upload{Base: dir, Path: up.dest, Keep: keep}, func(sent int64) { report(sent, up.Bytes) })
			return err
		})
		_, onMachine := errors.AsType[*agent.CallError](err)
		_, onThisDisk := errors.AsType[*fs.PathError](err)
		if onMachine || onThisDisk {
			return msg.SendFailed.With("path", up.source, "detail", err)
		} else if err != nil {
			return err
		}
		u.log.AppendNotice(msg.Sent.With("path", up.source, "files", got.Files, "size", event.Bytes(got.Bytes)))
		if got.Aside != "" {
			u.log.AppendNotice(protocol.SetAside(got.Aside, got.Displaced))
		}
	}
	return nil
}
