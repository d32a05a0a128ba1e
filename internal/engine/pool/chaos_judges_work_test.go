package pool

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/model"
	"github.com/gpu-snipe/snipe/internal/model/event"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// agentFile returns one of the files in an attempt's folder on its machine.
func (h *history) agentFile(run *model.State, a *model.Attempt, name string) string {
	l := run.LeaseOf(a)
	home := l.Instance
	if !l.Rented() {
		home = "*"
	}
	paths, _ := filepath.Glob(filepath.Join(h.w.dir, home, l.AgentRoot(), "attempts", run.Folder(a), name))
	if len(paths) == 0 {
		return ""
	}
	content, _ := os.ReadFile(paths[0])
	return string(content)
}

// judgeLogs finds a line that was lost or doubled on its way.
func (h *history) judgeLogs() (violations []string) {
	for _, run := range h.states() {
		for _, a := range run.Attempts {
			copied, _ := os.ReadFile(h.w.env.Ledger.Files().LogPath(run.ID, run.Folder(a)))
			here, there, events := string(copied), h.agentFile(&run, a, "job.log"), h.agentFile(&run, a, "events.jsonl")
			// The agent's last event comes after all of the output. In a queue, the attempts of one ticket share its folder.
			sawEnd := strings.Contains(events[:min(int(a.EventsRead), len(events))], `"type":"finished"`) && (run.LeaseOf(a).Rented() || int(a.EventsRead) == len(events) && a.Result != nil)
			if !strings.HasPrefix(there, here) || sawEnd && here != there {
				violations = append(violations, fmt.Sprintf("the log %q came here as %q", there, here))
			}
		}
	}
	return violations
}

// judgeRepeats finds a job that ran in two places at once, or again after its end.
func (h *history) judgeRepeats() (violations []string) {
	for _, run := range h.states() {
		violations = append(violations, repeats(h.jobs.of(run.ID), h.endWasHidden)...)
	}
	return violations
}

func repeats(executions []execution, endWasHidden func(execution) bool) (violations []string) {
	for i := 1; i < len(executions); i++ {
		switch before := executions[i-1]; {
		case before.ended.IsZero() || before.ended.After(executions[i].began):
			violations = append(violations, "the job of "+before.run+" ran twice at once")
		case before.finished && !endWasHidden(before):
			violations = append(violations, "the job of "+before.run+" was run again after it had ended")
		}
	}
	return violations
}

// endWasHidden reports whether a job's end may have gone with its machine: see docs/reference/safety.md.
func (h *history) endWasHidden(e execution) bool {
	lostAtOnce := slices.ContainsFunc(h.happened, func(o occurrence) bool {
		return slices.Contains(losses, o.what) && o.at.Sub(e.ended).Abs() < protocol.LeaseTime
	})
	lostToTariff := h.tariff && slices.ContainsFunc(h.w.vast.Bids(), func(bid sandbox.VastBid) bool {
		return bid.Loses && e.ranOn(bid.Instance) && bid.At.Sub(e.ended).Abs() < protocol.LeaseTime
	})
	return lostAtOnce || lostToTariff || h.struck(storeOutage) && h.struck(losses...)
}

// judgeDeletions finds a machine that snipe deleted with a checkpoint or with results that are nowhere else.
func (h *history) judgeDeletions() (violations []string) {
	for _, r := range h.ours() {
		// Where a stop erases the disk, so do the faults that end a machine.
		if r.status != destroyed || h.switchedOff[r.id].deleted || h.traits.StopErases && h.struck(hostFailure, powerOff) {
			continue
		}
		for _, run := range h.runs {
			for _, e := range h.jobs.of(run.id) {
				if !e.ranOn(r.id) {
					continue
				}
				if run.has("--checkpoint") && exists(e.dir, "out", "epoch") && !h.inStore("/manifests/") && !exists(h.w.dir, "out", "epoch") {
					violations = append(violations, r.id+" was deleted with the only checkpoint")
				}
				if run.has("--output") && e.finished && !h.endWasHidden(e) && !h.resultsAreSafe() {
					violations = append(violations, r.id+" was deleted with the only results")
				}
			}
		}
	}
	return violations
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func (h *history) inStore(part string) bool {
	return slices.ContainsFunc(h.w.bucket.Keys(), func(key string) bool { return strings.Contains(key, part) })
}

func (h *history) resultsAreSafe() bool {
	atHome, _ := os.ReadFile(filepath.Join(h.w.dir, "results", "best.pth"))
	return string(atHome) == weights || h.inStore(".output/manifests/") && h.w.bucket.Holds(weights)
}

// judgeSwitchOffs finds a power-off that was taken for a loss.
func (h *history) judgeSwitchOffs() (violations []string) {
	for _, r := range h.ours() {
		off := h.switchedOff[r.id]
		if off.run == "" {
			continue
		}
		if slices.ContainsFunc(h.w.seen("ordered")[off.orders:], func(e event.Event) bool { return e.Run == off.run }) {
			violations = append(violations, "another machine was rented after "+r.id+" was switched off")
		}
		endedBefore := slices.ContainsFunc(h.jobs.of(off.run), func(e execution) bool { return e.finished && !e.ended.After(off.at) })
		asked := len(h.commands) > 1 || h.budget > 0
		if r.status == destroyed && !off.deleted && !endedBefore && !asked {
			violations = append(violations, r.id+" was deleted after it was switched off")
		}
	}
	return violations
}

// judgeDeadline finds work that was counted and not done.
func (h *history) judgeDeadline() (violations []string) {
	if h.work == 0 {
		return nil
	}
	for _, run := range h.states() {
		var safe time.Duration
		for _, a := range run.Attempts {
			safe += a.Safe
		}
		// An upload begins a little after its epoch has ended.
		if safe > h.work+time.Duration(len(run.Attempts))*time.Minute {
			violations = append(violations, fmt.Sprintf("%v of %v counts as done", safe, h.work))
		}
	}
	return violations
}

// judgeClones finds a disk with the user's data that was deleted, and a job on half a copy.
func (h *history) judgeClones() (violations []string) {
	machines := h.w.machines
	for _, i := range h.w.market.Released() {
		if (i.ID == original || i.CloneOf != "") && !h.switchedOff[i.ID].deleted {
			violations = append(violations, i.ID+" was deleted with the user's data")
		}
	}
	for _, i := range h.w.market.Instances() {
		if i.CloneOf != "" && machines.Guarded(i.ID) && (i.Copy != sandbox.CopyDone || machines.FirstGuarded(i.ID).Before(i.CopiedAt)) {
			violations = append(violations, i.ID+" was used before its copy was whole")
		}
	}
	return violations
}
