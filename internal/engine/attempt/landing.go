package attempt

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"os"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/agent"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// This file sees to what comes home: it must not replace what the user has edited since the work directory was sent.

// sentFiles is the work directory as it was sent.
type sentFiles struct {
	Dir   string
	Files transfer.Inventory
}

// source is the run whose files this one brings home: itself, unless it is a fetch.
func (r *Results) source() string { return cmp.Or(r.run.Job.Fetches, r.run.ID) }

func (r *Results) saveSent(sent sentFiles) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(sent)
	r.log.CheckWrite(cmp.Or(err, atomicfile.Write(r.ledger.Files().SentPath(r.source()), data.Bytes())))
}

// loadSent reads the record of the work directory as it was sent. The record is empty if the run sent none.
// Local files that a fetch replaces are then still moved aside.
func (r *Results) loadSent() (sent sentFiles) {
	if data, err := os.ReadFile(r.ledger.Files().SentPath(r.source())); err == nil {
		_ = gob.NewDecoder(bytes.NewReader(data)).Decode(&sent)
	}
	return sent
}

// nameOf returns a path relative to the work directory. A path outside it gets a name that is not in the inventory.
func (s sentFiles) nameOf(path string) string {
	name, _ := filepath.Rel(s.Dir, path)
	return filepath.ToSlash(name)
}

func (s sentFiles) edited(path string) bool { return s.Files.Edited(s.Dir, s.nameOf(path)) }

func (r *Results) download(base, path, to string) agent.Download {
	return agent.Download{Run: r.source(), Base: base, Path: path, To: to, Edited: r.loadSent().edited}
}

// sayReceived says what has come home, and returns an error if that is not all. expected is set if there had to be something.
func (r *Results) sayReceived(got transfer.Received, dir string, expected bool) error {
	if got.Files > 0 {
		r.log.Notice(msg.Fetched.With("files", got.Files, "size", event.Bytes(got.Bytes), "dir", dir))
	}
	if len(got.Displaced) > 0 {
		r.log.Notice(protocol.SetAside(got.Aside, got.Displaced))
		r.noteReplaced(got)
	}
	if len(got.Diverted) > 0 {
		r.log.Warn(msg.EditsKept.With("count", len(got.Diverted), "names", msg.Few(got.Diverted), "dir", got.Aside))
	}
	if len(got.Dangling) > 0 {
		r.log.Warn(msg.LinksDangle.With("count", len(got.Dangling), "names", msg.Few(got.Dangling)))
	}
	var missing []string
	for _, m := range got.Missing {
		missing = append(missing, m.String())
	}
	switch {
	case len(missing) > 0:
		return msg.SomeNotFetched.With("count", len(missing), "names", msg.Few(missing))
	case got.Files == 0 && expected: // the results may be somewhere else on the disk, so this must not count as delivered
		return msg.NoNewFiles.With()
	}
	return nil
}

// noteReplaced keeps a later fetch from taking the files that this one has replaced for the user's edits.
func (r *Results) noteReplaced(got transfer.Received) {
	sent := r.loadSent()
	if len(sent.Files) == 0 {
		return
	}
	var names []string
	for _, name := range got.Displaced {
		names = append(names, sent.nameOf(filepath.Join(got.Dir, name)))
	}
	sent.Files.Refresh(sent.Dir, names)
	r.saveSent(sent)
}
