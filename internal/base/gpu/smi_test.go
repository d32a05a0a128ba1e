//go:build linux

package gpu

import (
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// standInSMI puts on the PATH an nvidia-smi with those answers, and returns its folder. It notes each full report in the file reports.
func standInSMI(t *testing.T, cards, apps, report string) string {
	dir := testfiles.Tree{"nvidia-smi": `#!/bin/sh
case $1 in
--query-gpu=*) echo '` + cards + `';;
--query-compute-apps=*) echo '` + apps + `';;
-q) echo >>"${0%/*}/reports"; echo '` + report + `';;
esac`}.Write(t, t.TempDir())
	t.Setenv(ReaderEnv, "nvidia-smi")
	t.Setenv("PATH", dir)
	return dir
}

// row takes the cells from the UUID to the compute mode.
func row(index, cells string) string {
	return index + ", " + cells + ", [N/A], 0x0, [N/A], [N/A], None, Card\n"
}

func readAll(t *testing.T, reader *Reader, withProcesses bool) []Card {
	t.Helper()
	reading, err := reader.Read(t.Context(), withProcesses)
	if err != nil {
		t.Fatal(err)
	}
	return reading.Cards
}

func TestWSLHasNvidiaSMIOffThePath(t *testing.T) {
	usual := wslSMI
	t.Cleanup(func() { wslSMI = usual })
	wslSMI = standInSMI(t, row("0", "GPU-a, 24564, 1, 24100, 0, 31, 20, Default"), "", "") + "/nvidia-smi"
	t.Setenv("PATH", t.TempDir())
	if cards := readAll(t, new(Reader), true); len(cards) != 1 {
		t.Errorf("%+v", cards)
	}
}

func TestComputeMode(t *testing.T) {
	standInSMI(t, row("0", "GPU-a, 24564, 1, 24100, 0, 31, 20, Prohibited")+row("1", "GPU-b, 24564, 1, 24100, 0, 31, 20, Exclusive_Process"), "", "")
	if cards := readAll(t, new(Reader), false); cards[0].Fault != faultMode || cards[1].Fault != "" || !cards[1].Exclusive {
		t.Errorf("%+v", cards)
	}
}

func TestUnifiedMemory(t *testing.T) {
	const noMemory = "[N/A], [N/A], [N/A]"
	standInSMI(t, row("0", "GPU-a, "+noMemory+", 0, 31, 4, Default")+row("1", "GPU-b, "+noMemory+", 0, 31, 4, Default")+
		row("2", "GPU-c, "+noMemory+", 96, 31, 90, Default")+row("3", "[N/A], "+noMemory+", [N/A], [N/A], [N/A], Default"), "GPU-b, 4242, 30000, python", "")
	cards := readAll(t, new(Reader), false)
	for i, want := range []bool{true, false, false, false} {
		if !cards[i].Unified || cards[i].MemoryFreeMiB == nil || (Idleness{}).Holds(cards[i], "me") != want {
			t.Errorf("card %d: %+v", i, cards[i])
		}
	}
	if jetson := cards[3]; (Idleness{}).Lacks(jetson) != "memory.used" || !(Idleness{MinFreeMiB: new(1)}).Holds(jetson, "me") {
		t.Errorf("a card that reports nothing: %+v", jetson)
	}
}

func TestADesktopIsFoundInTheFullReport(t *testing.T) {
	const report = `<?xml version="1.0" ?><!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd"><nvidia_smi_log><gpu id="0"><uuid>GPU-a</uuid><processes>
<process_info><pid>7</pid><type>G</type><process_name>/usr/lib/xorg/Xorg</process_name><used_memory>1900 MiB</used_memory></process_info>
</processes></gpu></nvidia_smi_log>`
	for report, wantIdle := range map[string]bool{report: true, "<nvidia_smi_log/>": false} {
		dir, reader := standInSMI(t, row("0", "GPU-a, 24564, 2000, 22100, 3, 31, 20, Default"), "", report), new(Reader)
		for range 2 {
			if card := readAll(t, reader, true)[0]; (Idleness{}).Holds(card, "me") != wantIdle {
				t.Errorf("%+v", card)
			}
		}
		if asked := strings.Count(testfiles.Read(t, dir)["reports"], "\n"); !wantIdle && asked != 1 {
			t.Errorf("a slow report that shows nothing was asked for %d times", asked)
		}
	}
}
