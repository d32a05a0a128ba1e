package gpu

import (
	"strings"
	"testing"
)

// The names are those of AutoDL and its Instance Pro, Vast.ai, RunPod, Lambda and CompShare, and some that nobody has.
var marketNames = strings.Split(`RTX 4090|RTX 4090D|vGPU-48GB|vGPU-48GB-350W|A100-PCIE-40GB|RTX PRO 6000|v-48g|5090-p|pro6000-p|`+
	`RTX 4090S|RTX 6000Ada|Q RTX 8000|A100 PCIE|A100 SXM4|H100 PCIE|H100 SXM|H100 NVL|Tesla V100|`+
	`NVIDIA GeForce RTX 4090|NVIDIA RTX 6000 Ada Generation|NVIDIA A100 80GB PCIe|NVIDIA A100-SXM4-80GB|NVIDIA H100 80GB HBM3|NVIDIA L4|NVIDIA L40S|`+
	`A100 (40 GB SXM4)|H100 (80 GB SXM5)|GH200 (96 GB)|A10 (24 GB PCIe)|4090|4090_48G|V100S|3080Ti|Ascend 910B2|Z9-64GB|Z9-96GB`, "|")

func TestANameMeansTheSameOnEveryMarket(t *testing.T) {
	for typed, want := range map[string]string{
		"4090":         "RTX 4090|NVIDIA GeForce RTX 4090|4090",
		"4090-48G":     "vGPU-48GB|v-48g|4090_48G",
		"vGPU-48GB":    "vGPU-48GB|v-48g|4090_48G",
		"5090":         "5090-p",
		"pro 6000":     "RTX PRO 6000|pro6000-p",
		"6000ada":      "RTX 6000Ada|NVIDIA RTX 6000 Ada Generation",
		"a100-80g":     "A100 PCIE|A100 SXM4|NVIDIA A100 80GB PCIe|NVIDIA A100-SXM4-80GB",
		"A100 sxm 40G": "A100 SXM4|A100 (40 GB SXM4)",
		"h100 sxm":     "H100 SXM|NVIDIA H100 80GB HBM3|H100 (80 GB SXM5)",
		"V100":         "Tesla V100",
		"a10":          "A10 (24 GB PCIe)",
		"l4":           "NVIDIA L4",
		"3080 Ti":      "3080Ti",
		"3090":         "",
		"4090s":        "RTX 4090S",
		"ascend 910b2": "Ascend 910B2",
		"z9":           "Z9-64GB|Z9-96GB",
	} {
		if got := strings.Join(Match(typed, marketNames), "|"); got != want {
			t.Errorf("%s matches %s, want %s", typed, got, want)
		}
	}
	for _, name := range marketNames {
		if len(Match(name, []string{name})) != 1 {
			t.Errorf("%s does not match itself", name)
		}
	}
}

func TestANameFindsTheSameCardInALab(t *testing.T) {
	for _, c := range []struct {
		driversName string
		mib         int
		is, isNot   string
	}{
		{"NVIDIA GH200 480GB", 97871, "gh200|GH200 (96 GB)|gh200-96g", "h200|gh200-144g"},
		{"NVIDIA GH200 144G HBM3e", 146831, "gh200|gh200-144g", "gh200-96g"},
		{"NVIDIA GeForce RTX 4090", 49140, "4090-48G|4090_48G|vGPU-48GB|4090-48|4090", "4090-24G|4090d|3090-48G"},
		{"NVIDIA GeForce RTX 4090", 24564, "4090|4090-24G|RTX 4090", "4090-48G|vGPU-48GB"},
		{"NVIDIA GeForce RTX 2080 Ti", 22528, "2080ti|2080ti-22g", "2080"},
		{"NVIDIA GeForce RTX 4070 Ti SUPER", 16376, "4070tis|RTX 4070S Ti|4070 ti super", "4070ti|4070s"},
		{"NVIDIA A100-SXM4-80GB", 81920, "a100|a100-80|A100 SXM4", "a100-40g|A100 PCIE"},
		{"NVIDIA A10", 23028, "a10|A10 (24 GB PCIe)", "a100|a10g"},
		{"NVIDIA H200", 143771, "h200|H200 SXM", "H200 NVL|gh200"},
		{"NVIDIA H20-3e", 143771, "h20|h20-141g", "h20-96g"},
		{"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", 97887, "pro6000|pro6000-p", "a6000|6000"},
		{"NVIDIA GeForce GTX 1660 Ti", 6144, "1660ti", "1660"},
	} {
		card := Card{Name: c.driversName, MemoryTotalMiB: &c.mib}
		for names, want := range map[string]int{c.is: 1, c.isNot: 0} {
			for typed := range strings.SplitSeq(names, "|") {
				if got := (Want{Types: []string{typed}}).Eligible([]Card{card}); len(got) != want {
					t.Errorf("%s finds %d of %s with %d MiB", typed, len(got), card.Name, c.mib)
				}
			}
		}
	}
}

func TestMemory(t *testing.T) {
	for name, want := range map[string][2]int64{"RTX 4090": {24, 24}, "v-48g": {48, 48}, "A100 SXM4": {40, 80}, "A100 (40 GB SXM4)": {40, 40}, "A10G": {24, 24}, "Z9": {}} {
		if least, most := Memory(name, 0); [2]int64{least >> 30, most >> 30} != want {
			t.Errorf("%s has %d to %d GiB, want %v", name, least>>30, most>>30, want)
		}
	}
}

func TestEnough(t *testing.T) {
	for mib, gib := range map[int64]int64{15360: 16, 23028: 24, 24564: 24, 24576: 24, 40960: 40, 46068: 48, 81559: 80, 97871: 96} {
		if !Enough(mib<<20, gib<<30) || Enough(mib<<20, (gib+1)<<30) {
			t.Errorf("a card that reports %d MiB is not taken for one of %d GiB", mib, gib)
		}
	}
	const enlarged2080 = 22000 << 20
	if !Enough(enlarged2080, 22<<30) || Enough(enlarged2080, 24<<30) || Enough(0, 1<<30) || !Enough(0, 0) {
		t.Error("a size that the catalogue lacks is misjudged")
	}
}
