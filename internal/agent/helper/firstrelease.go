package helper

import (
	"context"
	"path/filepath"

	"github.com/gpu-snipe/snipe/internal/base/shell"
)

// An agent of the first release looks after both its job and the bill, and stays in charge of them after an upgrade.
// Its events, log and requests are laid out as they are now. It leaves the bill to a guard as soon as another folder
// under attempts/ has a heartbeat, and by then that guard is running.

// firstReleaseLimits is the file in which such an agent expects new limits from the controller.
const firstReleaseLimits = "new-limits.json"

// firstReleaseAwaitsOwner reports whether this boot comes after the job, on a machine that does not wake by itself.
func (h helper) firstReleaseAwaitsOwner() bool {
	spec, err := h.folder.ReadSpec()
	return err == nil && spec.Over && !spec.Spot
}

// wakeFirstRelease runs the agent's own boot script, which names the executable that can read its spec.
func (h helper) wakeFirstRelease(ctx context.Context) error {
	if !h.folder.Asleep(h.Boot) {
		return nil
	}
	spec, err := h.folder.ReadSpec()
	if err != nil {
		return err
	}
	script := shell.Quote(filepath.Join(h.Home, spec.BootScript))
	return h.Shell(ctx, "nohup sh "+script+" </dev/null >/dev/null 2>&1 &")
}
