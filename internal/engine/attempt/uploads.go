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
	"sync"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/replica"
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
	// Bytes is the room that they take on a machine's disk, and NewBytes the part of it that has changed since they were last sent.
	// Both are known once they have been checked.
	Bytes, NewBytes int64

	// checked is what preflight has listed, and checkedAt when.
	checked   []upload
	checkedAt time.Time
}

// upload is something to send, and where to, relative to the job's folder.
type upload struct {
	*transfer.Bundle
	source, dest string
	data         bool
	// now is what there is to send, and last what there was when it was last sent.
	now, last replica.Memory
}

// list lists the work directory and the data as they are now. A job here runs in its work directory itself.
func (u *Uploads) list(here bool, staged []inputs.Data) ([]upload, error) {
	var all []upload
	dir := u.run.Job.Workdir
	if info, err := os.Stat(dir); dir != "" && (err != nil || !info.IsDir()) {
		return nil, msg.WorkdirMissing.With("path", dir)
	}
	if dir != "" && !here {
		all = append(all, upload{source: dir, dest: "."})
	}
	for _, entry := range u.run.Job.Data {
		source, dest := dataPaths(entry)
		all = append(all, upload{source: source, dest: dest, data: true})
	}
	all = unstaged(all, staged)
	for i := range all {
		if err := u.scan(&all[i]); err != nil {
			return nil, cannotSend(all[i].source, err)
		}
	}
	return all, nil
}

func unstaged(uploads []upload, staged []inputs.Data) []upload {
	return slices.DeleteFunc(slices.Clone(uploads), func(up upload) bool {
		return up.data && slices.ContainsFunc(staged, func(d inputs.Data) bool { return d.Source == up.source })
	})
}

func (u *Uploads) scan(up *upload) (err error) {
	var remembering sync.WaitGroup
	defer remembering.Wait()
	remembering.Go(func() { up.last = replica.LoadMemory(u.memoryPath(up.source, up.dest)) })

	secrets := u.ownSecrets()
	secrets.Vetted = transfer.LoadVetted(u.ledger.Files().CachePath("vetted", up.source), secrets.Tokens)
	if up.data {
		up.Bundle, err = transfer.Data(up.source, secrets)
	} else {
		up.Bundle, err = transfer.Workdir(up.source, secrets, u.notInWorkdir()...)
	}
	if err != nil {
		return err
	}
	_ = secrets.Vetted.Save() // without it, the files are read again
	up.now = replica.Memory{Listing: replica.NewListing(up.Entries()), Withheld: slices.Concat(up.Credentials, up.OwnSecrets)}
	return nil
}

// memoryPath is where the last sending of a source is remembered: for each named machine, and once for all others.
func (u *Uploads) memoryPath(source, dest string) string {
	machine := u.run.Job.Machine
	if u.run.Job.Up != nil {
		machine = u.run.Name
	}
	return u.ledger.Files().CachePath("sent", source+"\n"+dest+"\n"+machine)
}

// current is list, unless preflight has only just done that.
func (u *Uploads) current(here bool, staged []inputs.Data) ([]upload, error) {
	const fresh = 5 * time.Second
	if u.checkedAt.IsZero() || u.log.Now().Sub(u.checkedAt).Abs() > fresh {
		return u.list(here, staged)
	}
	return slices.DeleteFunc(unstaged(u.checked, staged), func(up upload) bool { return here && !up.data }), nil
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
	secrets := transfer.Secrets{Paths: []string{u.storage.config.Path, u.ledger.Home()}}
	if u.run.Job.File != "" && len(u.run.Job.Env)+len(u.run.Job.Notify) > 0 { // the job file may spell out the values of --env and --notify
		secrets.Paths = append(secrets.Paths, u.run.Job.File)
	}
	secrets.AddTokens(slices.Concat(u.storage.config.Tokens(), u.tokens)...)
	return secrets
}

// Spared returns the paths that sending the work directory leaves alone.
func (u *Uploads) Spared() job.Rehearsal {
	if trials := u.run.Job.Trials; trials != nil {
		return job.Rehearsal{Checkpoint: trials.Checkpoint, Output: trials.Output}
	}
	return *cmp.Or(u.run.Job.Rehearses, &job.Rehearsal{Checkpoint: u.run.Job.Checkpoint, Output: u.run.Job.Output})
}

// Send sends what the job's folder dir lacks, but for the data that is staged in the store. here is set if the machine is this computer.
func (u *Uploads) Send(ctx context.Context, host Host, timeout time.Duration, dir string, here bool, staged []inputs.Data) error {
	uploads, err := u.current(here, staged)
	if err != nil {
		return err
	}
	// A copy from this computer must not replace the job's newer work on the machine.
	keep := slices.DeleteFunc([]string{u.Spared().Checkpoint, u.Spared().Output}, func(path string) bool { return path == "" })
	for _, up := range uploads {
		err := u.send(ctx, host, timeout, up, agent.Upload{Base: dir, Path: up.dest, Keep: keep})
		_, onMachine := errors.AsType[*agent.CallError](err)
		_, onThisDisk := errors.AsType[*fs.PathError](err)
		if onMachine || onThisDisk {
			return msg.SendFailed.With("path", up.source, "detail", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (u *Uploads) send(ctx context.Context, host Host, timeout time.Duration, up upload, to agent.Upload) error {
	// These are written while the files travel. If they do not arrive, the next update only takes one exchange more.
	var noting sync.WaitGroup
	defer noting.Wait()
	noting.Go(func() {
		if !up.data {
			u.results.saveSent(sentFiles{up.source, up.Inventory()})
		}
		u.remember(up)
	})
	update := &replica.Update{
		Bundle: up.Bundle, Listing: up.now.Listing, Last: up.last.Listing, Source: up.source, Shared: up.data, Progress: u.log.Upload(filepath.Base(up.source)),
	}
	err := host.Call(ctx, timeout, func(client agent.Client) error { return client.Update(ctx, update, to) })
	if report := update.Report; err == nil && report.Files > 0 {
		u.log.AppendNotice(msg.Sent.With("path", up.source, "files", report.Files, "size", event.Bytes(report.Bytes)))
	}
	for _, notice := range protocol.Updated(update.Report) {
		u.log.AppendNotice(notice)
	}
	return err
}

func (u *Uploads) remember(up upload) {
	if !slices.Equal(up.now.Listing, up.last.Listing) || !slices.Equal(up.now.Withheld, up.last.Withheld) {
		_ = up.now.Save(u.memoryPath(up.source, up.dest)) // without it, the whole listing is sent
	}
}
