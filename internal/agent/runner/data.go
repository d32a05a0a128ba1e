package runner

import (
	"context"
	"io/fs"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/replica"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// fetchData brings what the controller has put in the store, unless an earlier start on this machine has.
func (r *restorer) fetchData(ctx context.Context) error {
	mark := r.folder.Path("data-fetched")
	if len(r.spec.Data) == 0 || protocol.Exists(mark) {
		return nil
	}
	for _, data := range r.spec.Data {
		report, err := r.fetchSet(ctx, data)
		if err != nil {
			return msg.DataNotFetched.With("path", data.Source, "detail", err)
		}
		if report.Files > 0 {
			r.events.Notice(msg.DataFetched.With("path", data.Source, "files", report.Files, "size", event.Bytes(report.Bytes)))
		}
		for _, notice := range protocol.Updated(report) {
			r.events.Notice(notice)
		}
	}
	return protocol.Create(mark)
}

// fetchSet fetches those files of a data set that the machine lacks.
func (r *restorer) fetchSet(ctx context.Context, data inputs.Data) (replica.Report, error) {
	m, err := checkpoint.Find(ctx, r.store, data.Name, data.Generation)
	if err != nil {
		return replica.Report{}, err
	}
	dir, progress, all := protocol.Resolve(r.Home, r.spec.Dir, data.Dest), r.progress(data.Source, true), int64(0)
	target := replica.Copy{
		Dir: dir, Records: protocol.SentRecords(r.folder.Root(), r.Hostname), Source: data.Source, Shared: true,
		Keep: protocol.Keeper(r.Home, r.spec.Dir, dir, r.spec.Checkpoint, r.spec.Output),
	}
	return target.Fill(ctx, listingOf(m), func(names map[string]bool, dir string, rest int64) error {
		all = max(all, rest)
		batch := m.Select(func(e checkpoint.Entry) (string, bool) { return e.Path, names[e.Path] })
		_, err := checkpoint.Restore(ctx, r.store, batch, dir, checkpoint.RestoreOptions{Progress: func(done, _ int64) { progress(min(all-rest+done, all), all) }})
		return err
	})
}

// listingOf describes the files as the controller would, so that it can go on over SSH where the store has left off.
func listingOf(m *checkpoint.Manifest) replica.Listing {
	var entries []transfer.Entry
	for e := range m.Entries() {
		version := transfer.Version{Mode: e.Mode, Size: e.Size, Modified: e.Modified.UnixNano(), Stamp: e.Stamp}
		if e.IsDir {
			version = transfer.Version{Mode: fs.ModeDir | e.Mode}
		} else if e.Target != "" {
			version = transfer.Version{Link: e.Target}
		}
		entries = append(entries, transfer.Entry{Name: e.Path, Version: version})
	}
	return replica.NewListing(entries)
}
