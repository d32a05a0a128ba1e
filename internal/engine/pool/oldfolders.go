package pool

import (
	"context"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/engine"
	"github.com/gpu-snipe/snipe/internal/engine/attempt"
	"github.com/gpu-snipe/snipe/internal/engine/lease"
	"github.com/gpu-snipe/snipe/internal/engine/queue"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// oldFolders are the folders that snipe has made on one machine, for runs that are over.
type oldFolders struct {
	env *engine.Env
	// run is the last that worked in one of them, and lease its lease.
	run     *model.State
	lease   *model.Lease
	folders []*oldFolder
}

type oldFolder struct {
	protocol.JobFolder
	run string
	// wanted is set if an open run or a named machine has it.
	wanted bool
}

// findOldFolders goes by the ledger alone. A folder that the user chose with --remote-dir is never one of them.
func findOldFolders(env *engine.Env) (all []*oldFolders, err error) {
	runs, err := env.Ledger.All()
	names := env.Ledger.Definitions().Names()
	for _, run := range runs {
		for _, a := range slices.Backward(run.Attempts) {
			l := run.LeaseOf(a)
			if a.Dir == "" {
				continue
			}
			at := slices.IndexFunc(all, func(o *oldFolders) bool { return o.lease.Account == l.Account && o.lease.Instance == l.Instance })
			if at < 0 {
				at, all = len(all), append(all, &oldFolders{env: env, run: &run, lease: l})
			}
			named := slices.Contains(names, run.Job.Machine) || run.Job.Up != nil && slices.Contains(names, run.Name)
			all[at].add(&run, a, named || run.Closed.IsZero() || run.Job.Workdir == "" || run.Job.RemoteDir != "")
		}
	}
	for _, machine := range all {
		machine.folders = slices.DeleteFunc(machine.folders, func(f *oldFolder) bool { return f.wanted })
	}
	return slices.DeleteFunc(all, func(o *oldFolders) bool { return len(o.folders) == 0 }), err
}

// add notes an attempt's use of its folder. The latest comes first. A path is safe only if every job that ran there has brought it home.
func (o *oldFolders) add(run *model.State, a *model.Attempt, wanted bool) {
	if run.Job.Fetches != "" { // it only reads
		return
	}
	at := slices.IndexFunc(o.folders, func(f *oldFolder) bool { return f.Dir == a.Dir })
	if at < 0 {
		folder := protocol.JobFolder{Dir: a.Dir, Safe: slices.Clone(run.Collected), Attempt: run.Folder(a)}
		at, o.folders = len(o.folders), append(o.folders, &oldFolder{JobFolder: folder, run: run.ID})
	}
	f := o.folders[at]
	f.wanted = f.wanted || wanted
	if a.JobStarted || a.State == model.Unknown {
		f.Safe = slices.DeleteFunc(f.Safe, func(path string) bool { return !attempt.Collected(run, path) })
	}
}

// tidy asks the machine about some of the folders, and has it remove them if remove is set. It reports nothing for a machine that is off, or is this computer.
func (o *oldFolders) tidy(ctx context.Context, folders []*oldFolder, remove bool) ([]protocol.FolderReport, error) {
	s, err := loadSession(o.env, o.run.ID)
	if err != nil {
		return nil, err
	}
	defer s.close()
	var client agent.Client
	switch place := s.places.Of(o.lease); {
	case place != nil && !place.IsThisComputer():
		client, err = queue.Turn{Place: place, Lease: o.lease}.Connect(ctx, new(lease.Outage))
	case o.lease.Rented() && (o.lease.State != model.Closed || s.holderAfter(o.lease) != nil):
		client, err = s.watchOn(o.lease).ConnectOnce(ctx)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer client.Link.Close()
	var asked []protocol.JobFolder
	for _, f := range folders {
		asked = append(asked, f.JobFolder)
	}
	return client.Tidy(ctx, asked, remove)
}

// clutter lists the folders that are still there.
func (o *oldFolders) clutter(ctx context.Context) (all []Clutter, err error) {
	reports, err := o.tidy(ctx, o.folders, false)
	for i, report := range reports {
		folder := o.folders[i]
		remove := func(ctx context.Context) error {
			reports, err := o.tidy(ctx, []*oldFolder{folder}, true)
			if err != nil || len(reports) == 1 && reports[0].Removed {
				return err
			}
			return msg.FolderNotRemoved.With("folder", folder.Dir)
		}
		if !report.Missing {
			all = append(all, Clutter{
				Account: o.lease.Account, Instance: o.lease.Instance, Folder: folder.Dir, Bytes: report.Bytes, Run: folder.run, Kept: whyFolderStays(report), remove: remove,
			})
		}
	}
	return all, err
}

func whyFolderStays(report protocol.FolderReport) *msg.Message {
	switch {
	case report.Expendable():
		return nil
	case report.Unique > 0:
		return msg.KeptUniqueFiles.With("count", report.Unique, "names", report.Examples)
	case report.InUse:
		return msg.KeptInUse.With()
	}
	return msg.KeptUnreadable.With("detail", report.Problem)
}
