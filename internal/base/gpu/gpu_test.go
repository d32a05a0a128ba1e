package gpu

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestMatch(t *testing.T) {
	known := []string{"RTX 4090", "RTX 4090D", "RTX 5090 D", "RTX 3080 Ti", "A800-80GB", "A800-80GB-NVLink", "Tesla T4", "vGPU-32GB", "NVIDIA H100 80GB HBM3", "a100_80gb"}
	for typed, want := range map[string][]string{
		"4090": {"RTX 4090"}, "rtx4090": {"RTX 4090"}, "NVIDIA GeForce RTX 4090": {"RTX 4090"}, "4090 d": {"RTX 4090D"},
		"t4": {"Tesla T4"}, "a800": {"A800-80GB", "A800-80GB-NVLink"}, "A800-40GB": nil,
		"h100": {"NVIDIA H100 80GB HBM3"}, "A100": {"a100_80gb"},
		"5090": nil, "3080": nil, "vgpu": nil, "rtx": nil,
	} {
		if got := Match(typed, known); !slices.Equal(got, want) {
			t.Errorf("%s matches %v, want %v", typed, got, want)
		}
	}
}

func TestVerify(t *testing.T) {
	card := func(index, total, used int) Card {
		return Card{Index: index, MemoryTotalMiB: &total, MemoryUsedMiB: &used}
	}
	need := Need{Count: 1, MemoryMiB: 24576}
	for want, cards := range map[string][]Card{
		"0 of 1 cards usable":      nil,
		"12288 MiB of memory":      {card(0, 12288, 0)},
		"20000 MiB already in use": {card(0, 24564, 20000)},
		"cannot be read":           {{}},
		"GPU 3: GPU is lost":       {{Index: 3, Fault: "GPU is lost"}},
	} {
		if _, err := Verify(cards, need); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	fit, err := Verify([]Card{{Fault: "lost"}, card(1, 22731, 596), card(2, 24564, 0)}, need)
	if err != nil || len(fit) != 1 || fit[0].Index != 1 {
		t.Errorf("got %+v, %v", fit, err)
	}
}

func TestAnOlderDriverIsAskedForLess(t *testing.T) {
	t.Setenv(ReaderEnv, "nvidia-smi")
	t.Setenv("PATH", testfiles.Tree{"nvidia-smi": `#!/bin/sh
case $1 in *gpu_recovery_action*) echo 'Field "gpu_recovery_action" is not a valid field to query.'; exit 2;; esac
echo 'WARNING: infoROM is corrupted at gpu 0000:0C:00.0'
echo '0, GPU-a, 24564, 1, 24100, [N/A], 31, 20.6, Default, [N/A], 0x0000000000000048, [N/A], Card, with a comma'
echo '1, GPU-b, 24564, 1, 24100, 0, 31, 20.6, Default, 2, 0x1, Disabled, Card'
echo '2, GPU-c, [GPU is lost], [GPU is lost], [GPU is lost], [N/A], [N/A], [N/A], [N/A], [N/A], [N/A], [N/A], Card'
`}.Write(t, t.TempDir()))
	reading, err := new(Reader).Read(t.Context(), false)
	if err != nil || len(reading.Cards) != 3 {
		t.Fatal(reading, err)
	}
	first := reading.Cards[0]
	if first.Name != "Card, with a comma" || first.LoadPercent != nil || *first.PowerW != 21 || !first.Slowed || first.Fault != "" {
		t.Errorf("first: %+v", first)
	}
	if reading.Cards[1].Fault != faultECC || reading.Cards[1].Slowed || reading.Cards[2].Fault != "GPU is lost" {
		t.Errorf("faults: %+v", reading.Cards[1:])
	}
}

func TestAFailureQuotesNvidiaSMI(t *testing.T) {
	t.Setenv(ReaderEnv, "nvidia-smi")
	t.Setenv("PATH", testfiles.Tree{"nvidia-smi": "#!/bin/sh\necho 'Driver/library version mismatch'; exit 18"}.Write(t, t.TempDir()))
	if _, err := new(Reader).Read(t.Context(), false); err == nil || !strings.Contains(err.Error(), "version mismatch") {
		t.Errorf("got %v", err)
	}
}

func TestOneLostCardHidesNoOther(t *testing.T) {
	t.Setenv(ReaderEnv, "nvidia-smi")
	t.Setenv("PATH", testfiles.Tree{"nvidia-smi": `#!/bin/sh
case $1 in --query-compute-apps=*) echo 'GPU-2, 4242, [N/A]'; exit;; esac
case $4 in
0|2) echo "$4, GPU-$4, 24564, 1, 24100, 0, 31, 20, Default, 0, 0x0, N/A, No, None, Card";;
''|1) echo 'Unable to determine the device handle for GPU 0000:0C:00.0: Unknown Error'; exit 255;;
*) echo 'No devices were found'; exit 6;;
esac`}.Write(t, t.TempDir()))
	reading, err := new(Reader).Read(t.Context(), true)
	if err != nil || len(reading.Cards) != 3 || reading.Cards[1].Fault == "" || reading.Cards[2].Fault != "" {
		t.Fatalf("%+v, %v", reading, err)
	}
	if got := reading.Cards[2].Processes; !slices.Equal(got, []Process{{PID: 4242}}) {
		t.Errorf("processes: %v", got)
	}
}
