package gpu

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// catalogue has the sizes in GiB that each model is made in, smallest first, under its name as [Normalize] writes it.
var catalogue = map[string][]int{
	"1080ti": {11}, "2080": {8}, "2080s": {8}, "2080ti": {11}, "titanxp": {12}, "titanrtx": {24},
	"3060": {8, 12}, "3060ti": {8}, "3070": {8}, "3070ti": {8}, "3080": {10, 12}, "3080ti": {12}, "3090": {24}, "3090ti": {24},
	"4060": {8}, "4060ti": {8, 16}, "4070": {12}, "4070s": {12}, "4070ti": {12}, "4070tis": {16}, "4080": {16}, "4080s": {16}, "4090": {24}, "4090d": {24},
	"5070": {12}, "5070ti": {16}, "5080": {16}, "5090": {32}, "5090d": {24, 32},
	"a4000": {16}, "a4500": {20}, "a5000": {24}, "a6000": {48}, "6000": {24}, "8000": {48},
	"4000ada": {20}, "5000ada": {32}, "5880ada": {48}, "6000ada": {48}, "pro6000": {96},
	"p40": {24}, "p100": {12, 16}, "t4": {16}, "v100": {16, 32}, "v100s": {32},
	"a10": {24}, "a10g": {24}, "a30": {24}, "a40": {48}, "a100": {40, 80}, "a800": {40, 80},
	"l4": {24}, "l20": {48}, "l40": {48}, "l40s": {48},
	"h20": {96, 141}, "h100": {80, 94}, "h800": {80}, "h200": {141}, "gh200": {96, 144}, "b200": {180}, "gb10": {128},
}

// aliases are the markets' names that do not say which model they are.
var aliases = map[string]string{
	// AutoDL, on its console and as Instance Pro's specifications.
	"vgpu48gb": "4090 48G", "v48g": "4090 48G", "vgpu48gb350w": "3090 48G", "v48g350w": "3090 48G", "vgpu32gb": "4080S 32G", "v32gp": "4080S 32G",
	"5090p": "5090", "pro6000p": "PRO 6000",
	// Vast.ai.
	"qrtx6000": "6000", "qrtx8000": "8000", "4070sti": "4070 Ti S",
	// NVIDIA's own, which RunPod uses. A GH200 is named after the memory of its processor.
	"h10080gbhbm3": "H100 SXM 80G", "h203e": "H20 141G", "gh200480gb": "GH200 96G", "gh200120gb": "GH200 96G",
}

// kind is what a name says of a card. form and gib are zero where it is silent.
type kind struct {
	model, form string
	gib         int
}

var (
	memoryWord = regexp.MustCompile(`\b(\d{1,3}) ?g(i?b)?\b`)
	// bareSize is a size without its unit, as in a100-80.
	bareSize = regexp.MustCompile(`(\d[a-z]*[- ]\d{2,3})$`)
	formWord = regexp.MustCompile(`\b(pcie|sxm|nvl)\d?\b`)
	idleWord = regexp.MustCompile(`\b(hbm\de?|nvlink|quadro|generation|blackwell|server|workstation|max-?q|edition|v2)\b`)
)

// identify reads a name, as a user, a market or a driver spells it. It fails for a model that the catalogue lacks.
func identify(name string) (k kind, ok bool) {
	if meant, ok := aliases[Normalize(name)]; ok {
		name = meant
	}
	name = strings.NewReplacer("_", " ", "super", "s").Replace(strings.ToLower(name))
	name = bareSize.ReplaceAllString(name, "${1}g")
	if match := memoryWord.FindStringSubmatch(name); match != nil {
		k.gib, _ = strconv.Atoi(match[1])
	}
	if match := formWord.FindStringSubmatch(name); match != nil {
		k.form = match[1]
	}
	for _, word := range []*regexp.Regexp{memoryWord, formWord, idleWord} {
		name = word.ReplaceAllString(name, "")
	}
	k.model = Normalize(name)
	return k, catalogue[k.model] != nil
}

// sizes are those that a card of this kind may have.
func (k kind) sizes() []int {
	if k.gib != 0 {
		return []int{k.gib}
	}
	return catalogue[k.model]
}

// Memory returns the least and the most bytes that a card of that name has: the reported figure if there is one,
// else the catalogue's, else 0.
func Memory(name string, reported int64) (least, most int64) {
	if k, ok := identify(name); ok && reported == 0 {
		sizes := k.sizes()
		return int64(sizes[0]) << 30, int64(sizes[len(sizes)-1]) << 30
	}
	return reported, reported
}

// NamedMemory returns the bytes that a name spells out, as A100-80GB does, or 0.
func NamedMemory(name string) int64 {
	if k, ok := identify(name); ok {
		return int64(k.gib) << 30
	}
	return 0
}

// soldSizes are all of the catalogue's, smallest first.
var soldSizes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(catalogue))...))))

// Enough reports whether a card has the memory that is wanted. Cards report up to a sixteenth less than
// they are sold with, so it goes by that size: a card of 24 GiB will do for 24, and not for 25.
func Enough(has, wanted int64) bool {
	nearly := func(size int64) bool { return has*100 >= size*93 }
	for _, gib := range soldSizes {
		if sold := int64(gib) << 30; has <= sold && nearly(sold) {
			return sold >= wanted
		}
	}
	return nearly(wanted)
}
