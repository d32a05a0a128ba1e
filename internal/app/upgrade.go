package app

import (
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/state/ledger"
)

// UpgradeObstacle names the process of an earlier release that keeps the ledger from being upgraded. It returns nil if there is none.
func (a *App) UpgradeObstacle() error {
	home, err := a.StateDir()
	if err != nil {
		return err
	}
	return ledger.UpgradeObstacle(home)
}

// tellOfUpgrade says that the ledger has just been upgraded, or what that waits for.
func (a *App) tellOfUpgrade(book *ledger.Ledger) {
	if backup := book.Backup(); backup != "" {
		a.options.Say(msg.LedgerUpgraded.With("file", backup))
	}
	if reason := book.Provisional(); ledger.UpgradeWaits(reason) {
		a.options.Say(msg.From(reason))
	}
}
