package helper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/clock"
	"github.com/gpu-snipe/snipe/internal/base/diskspace"
	"github.com/gpu-snipe/snipe/internal/base/replica"
	"github.com/gpu-snipe/snipe/internal/base/transfer"
	"github.com/gpu-snipe/snipe/internal/model/event"
)

func (h helper) unpack() (transfer.Received, error) {
	dir := protocol.Resolve(h.Home, h.Base, h.Path)
	// Found out now, it spares an upload during which the machine would bill.
	if free, known := diskspace.Free(dir); known && free < h.Bytes {
		return transfer.Received{}, fmt.Errorf("it has %s, and the disk of %s has only %s free", event.Bytes(h.Bytes), dir, event.Bytes(free))
	}
	return transfer.Receive(io.TeeReader(h.stdin, h.presence()), transfer.Landing{Dir: dir, Keep: protocol.Keeper(h.Home, h.Base, dir, h.Keep...)})
}

// update answers one exchange of an update. That ends by itself if the controller falls silent, so it shows that the controller is there.
func (h helper) update(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	defer beating.Wait()
	defer cancel()
	beating.Go(func() {
		for presence := h.presence(); ctx.Err() == nil; _ = clock.Sleep(ctx, protocol.Beat) {
			_, _ = presence.Write(nil) // it never fails
		}
	})
	dir := protocol.Resolve(h.Home, h.Base, h.Path)
	target := replica.Copy{Dir: dir, Records: protocol.SentRecords(h.Root, h.Hostname), Keep: protocol.Keeper(h.Home, h.Base, dir, h.Keep...)}
	return target.Receive(ctx, h.stdin, h.stdout)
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
