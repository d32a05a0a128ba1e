package gpu

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Match returns the names among known that a typed model name stands for. 4090, rtx4090 and
// "NVIDIA GeForce RTX 4090" are one model, and 4090D is another. A100 stands for each of its forms and sizes,
// but not for a card whose memory was enlarged. A name that the catalogue lacks goes by its spelling.
func Match(typed string, known []string) []string {
	want, ok := identify(typed)
	if !ok {
		return matchSpelling(typed, known)
	}
	return slices.DeleteFunc(slices.Clone(known), func(name string) bool {
		k, _ := identify(name)
		otherForm := want.form != "" && k.form != want.form
		sharesSize := slices.ContainsFunc(k.sizes(), func(gib int) bool { return slices.Contains(want.sizes(), gib) })
		return k.model != want.model || otherForm || !sharesSize
	})
}

// Is is [Match] for a card that is at hand. A driver's name often lacks the size and the form that a market's has,
// so the size is the one that the card reports, and the form is its model's usual one.
func (c Card) Is(typed string) bool {
	want, _ := identify(typed)
	own, known := identify(c.Name)
	switch {
	case !known || want.model != own.model:
		return len(Match(typed, []string{c.Name})) > 0
	case want.form != "" && want.form != cmp.Or(own.form, usualForm(own.model)):
		return false
	case want.gib != 0 && c.MemoryTotalMiB != nil:
		percent := *c.MemoryTotalMiB * 100 / (want.gib << 10)
		return leastMemoryPercent <= percent && percent <= 101
	}
	return slices.ContainsFunc(own.sizes(), func(gib int) bool { return slices.Contains(want.sizes(), gib) })
}

// usualForm is the form of a card whose driver names none.
func usualForm(model string) string {
	if slices.Contains([]string{"h20", "h100", "h800", "h200", "gh200", "b200"}, model) {
		return "sxm"
	}
	return "pcie"
}

// matchSpelling takes a name for its variants, unless something is called exactly that.
func matchSpelling(typed string, known []string) []string {
	want := Normalize(typed)
	matching := func(key func(string) string) []string {
		return slices.DeleteFunc(slices.Clone(known), func(name string) bool { return key(name) != want })
	}
	if exact := matching(Normalize); len(exact) > 0 || !strings.ContainsFunc(want, unicode.IsDigit) {
		return exact
	}
	return matching(func(name string) string {
		return Normalize(variant.ReplaceAllString(name, ""))
	})
}

// variant is the part of a name that gives the memory or the form: A100-SXM4-80GB, H100 80GB HBM3.
var variant = regexp.MustCompile(`(?i)(-|[ _](\d+GB?\b|PCIe|SXM|NVL)).*`)

// Normalize reduces a model name to what tells it from others.
func Normalize(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	for _, brand := range []string{"nvidia", "geforce", "tesla", "rtx", "gtx"} {
		name = strings.TrimPrefix(name, brand)
	}
	return name
}
