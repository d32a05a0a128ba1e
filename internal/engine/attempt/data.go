package attempt

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/model/inputs"
	"github.com/gpu-snipe/snipe/internal/model/job"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// StageData puts each --data in the store before the hunt, so that a rental fetches it at the store's speed and
// no GPU waits for a home uplink. What the store has from an earlier run is not sent again.
func (u *Uploads) StageData(ctx context.Context, keepAwake func() (release func())) error {
	store, err := u.storage.Reachable()
	if store == nil || !u.storage.stagesData() {
		return err
	}
	if u.storage.config.KeepAwake() {
		defer keepAwake()()
	}
	uploads, err := u.current(true, nil)
	if err != nil {
		return err
	}
	for _, up := range uploads {
		path, dest, bundle := up.source, up.dest, up.Bundle
		source := checkpoint.Source{Dir: path, AsIs: true, Skip: func(name string, _ fs.FileInfo) bool { return !bundle.Has(name) }}
		if bundle.Single() {
			source.Dir, source.Pattern = filepath.Dir(path), filepath.Base(path)
		}
		m, sent, err := u.stage(ctx, store, source)
		if err != nil {
			return cmp.Or[error](ctx.Err(), msg.StagingFailed.With("path", path, "store", u.run.Job.Store, "detail", err))
		} else if m != nil {
			u.remember(up)
			u.run.Staged = append(u.run.Staged, inputs.Data{Source: path, Name: m.Name, Generation: m.Generation, Dest: dest})
			u.log.Notice(msg.Staged.With("path", path, "store", u.run.Job.Store, "size", event.Bytes(m.Bytes), "sent", event.Bytes(sent)))
		}
	}
	return nil
}

// stage returns the generation that has the source as it is now, or nil if there are no files.
func (u *Uploads) stage(ctx context.Context, store checkpoint.Store, source checkpoint.Source) (m *checkpoint.Manifest, sent int64, err error) {
	host, _ := os.Hostname() // without a host name, the path alone identifies the data set
	identity := sha256.Sum256([]byte(host + "\n" + filepath.Join(source.Dir, source.Pattern)))
	origin := checkpoint.Origin{Name: fmt.Sprintf("data.%x", identity[:6]), RunID: u.run.ID}
	base, _ := checkpoint.Latest(ctx, store, origin.Name, "") // without an earlier generation, every file is read again
	writer, err := checkpoint.NewWriter(ctx, store, checkpoint.WriterOptions{Origin: origin, Base: base, Confirm: true})
	if err != nil {
		return nil, 0, err
	}
	saved, err := writer.Save(ctx, source, checkpoint.ByHand, u.log.Now(), u.log.Upload(filepath.Base(cmp.Or(source.Pattern, source.Dir))))
	switch {
	case err != nil:
		return nil, 0, err
	case len(saved.LeftOut) > 0:
		return nil, 0, protocol.NotSaved(saved.LeftOut)
	case saved.Empty:
		return nil, 0, nil
	}
	return cmp.Or(saved.Manifest, base), saved.Sent, nil
}

// dataPaths reads a --data value: a folder's content goes under its own name unless told otherwise, and a file into dest.
func dataPaths(entry string) (source, dest string) {
	source, dest = job.SplitData(entry)
	if info, err := os.Stat(source); err == nil && info.IsDir() {
		dest = cmp.Or(dest, filepath.Base(source))
	}
	return source, dest
}
