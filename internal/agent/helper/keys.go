package helper

import (
	"io"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/base/atomicfile"
)

// needsKey reports whether the agent of this boot is waiting for its key, or is about to.
func (h helper) needsKey() bool {
	spec, err := h.folder.ReadSpec()
	waking := h.folder.Asleep(h.Boot) || protocol.Exists(h.folder.Path(protocol.WantsKeyFile))
	return err == nil && spec.Sealed != nil && waking
}

func (h helper) giveKey() error {
	key, err := io.ReadAll(h.stdin)
	if err != nil || !h.needsKey() {
		return err
	}
	return atomicfile.Write(h.folder.Path(protocol.KeyFile), key)
}

// readKey returns the key that this process was started with, if any.
func (h helper) readKey() []byte {
	key, _ := io.ReadAll(io.LimitReader(h.stdin, protocol.KeySize)) // a boot script gives it no input
	return key
}
