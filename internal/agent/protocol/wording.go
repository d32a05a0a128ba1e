package protocol

import (
	"time"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/checkpoint"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// SetAside words the files that a transfer replaced, and the folder in which their old versions are kept.
func SetAside(dir string, names []string) *msg.Message {
	return msg.FilesReplaced.With("count", len(names), "names", msg.Few(names), "dir", dir)
}

// DiskWipe says when the disk of a machine that stopped then is wiped, or returns nil if no day is known.
func DiskWipe(stopped time.Time, lasts time.Duration) *msg.Message {
	if lasts == 0 {
		return nil
	}
	return msg.DiskWiped.With("time", stopped.Add(lasts).Local())
}

// DiskBill says what a stopped machine's disk goes on costing, or returns nil if it is free.
func DiskBill(instance, run string, perHour bidding.Money) *msg.Message {
	if perHour.IsZero() {
		return nil
	}
	return msg.DiskBills.With("instance", instance, "cost", perHour.Cost(1, 30*24*time.Hour), "run", run)
}

// Fate says what happens to a machine after its job.
func Fate(instance string, holdUntil time.Time, keep bool) *msg.Message {
	switch {
	case keep:
		return msg.FateKept.With("instance", instance)
	case !holdUntil.IsZero():
		return msg.FateHeld.With("instance", instance, "until", holdUntil)
	}
	return msg.FateStopping.With("instance", instance)
}

// Restored words a restore.
func Restored(m *checkpoint.Manifest, dir string) *msg.Message {
	return msg.Restored.With("generation", m.Generation, "run", m.RunID, "files", m.Files, "size", event.Bytes(m.Bytes), "dir", dir)
}

// FellBack words the use of one checkpoint for another that is damaged.
func FellBack(damage *checkpoint.Damage, used *checkpoint.Manifest) *msg.Message {
	return msg.FellBack.With("damaged", damage.Generation, "detail", damage.Detail, "generation", used.Generation, "time", used.Created.Local())
}

// NotSaved words what a save has left out.
func NotSaved(left []checkpoint.LeftOut) *msg.Message {
	return msg.NotSaved.With("count", len(left), "files", DescribeLeftOut(left))
}

// DescribeLeftOut names the first few files that a save has left out, and why.
func DescribeLeftOut(left []checkpoint.LeftOut) (lines []string) {
	const maxNamed = 8
	for _, out := range left[:min(len(left), maxNamed)] {
		lines = append(lines, out.Path+" ("+out.Why+")")
	}
	return lines
}
