package helper

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/diskspace"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

func (h helper) unpack() (transfer.Received, error) {
	dir := protocol.Resolve(h.Home, h.Base, h.Path)
	// Found out now, it spares an upload during which the machine would bill.
	if free, known := diskspace.Free(dir); known && free < h.Bytes {
		return transfer.Received{}, fmt.Errorf("it has %s, and the disk of %s has only %s free", event.Bytes(h.Bytes), dir, event.Bytes(free))
	}
	keep := func(name string) bool {
		return slices.ContainsFunc(h.Keep, func(value string) bool { return h.declares(value, path.Join(dir, name)) })
	}
	return transfer.Receive(io.TeeReader(h.stdin, h.presence()), transfer.Landing{Dir: dir, Keep: keep})
}

// declares reports whether a --checkpoint or --output value stands for that file.
// One that stands for the job's whole folder does not count, because the user's code has to get in.
func (h helper) declares(value, file string) bool {
	source := protocol.CheckpointSource(value)
	dir := protocol.Resolve(h.Home, h.Base, source.Dir)
	name, inside := protocol.Below(dir, file)
	if source.Pattern != "" {
		return inside && protocol.Matches(source.Pattern, name)
	}
	_, holdsJob := protocol.Below(dir, h.Base)
	return inside && !holdsJob
}

// pack writes nothing if the path does not exist.
func (h helper) pack() error {
	wanted := protocol.Resolve(h.Home, h.Base, h.Path)
	selection := transfer.Selection{Except: []string{h.Root}}
	if base, found := protocol.ReadBaseline(h.Root, h.Run, wanted); found {
		selection = base.Selection
	}
	bundle, err := transfer.Results(wanted, selection)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	kind := byte(protocol.PackedFolder)
	if bundle.Single() {
		kind = protocol.PackedFile
	}
	if _, err := h.stdout.Write([]byte{kind}); err != nil {
		return err
	}
	return bundle.Write(io.MultiWriter(h.stdout, h.presence()), nil)
}
