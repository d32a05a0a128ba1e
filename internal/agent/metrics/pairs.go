package metrics

import (
	"slices"
	"strconv"
	"strings"
)

// pair is a name with a number, as a job prints them: loss=0.31, loss: 0.31, 'loss': '0.31', val loss 0.31, Epoch [3/10].
type pair struct {
	name  string
	value float64
	// total is set if the number is followed by a slash and another.
	total float64
}

// qualifiers are the words that belong to the name after them, as in "Val Loss".
var qualifiers = []string{"train", "training", "val", "valid", "validation", "eval", "test", "dev", "best", "avg", "average", "mean", "min", "max", "global", "total"}

// wrappers are what Python prints before a number that is not its own kind of float.
var wrappers = []string{"tensor(", "np.float64(", "np.float32(", "np.float16(", "array("}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func inName(c byte) bool {
	return isLetter(c) || isDigit(c) || c == '_' || c == '/' || c == '-' || c == '.' || c == '@'
}

// appendPairs finds the pairs in a line. Their names are in small letters.
func appendPairs(pairs []pair, line string) []pair {
	qualifier := ""
	for at := 0; at < len(line); {
		begin := at
		for at < len(line) && inName(line[at]) {
			at++
		}
		word := line[begin:at]
		if word == "" || !isLetter(word[0]) {
			qualifier, at = "", at+1
			continue
		}
		if p, used := readValue(word, line[at:]); used > 0 {
			p.name = strings.ToLower(qualifier + word)
			pairs, qualifier, at = append(pairs, p), "", at+used
			continue
		}
		qualifier = ""
		if strings.HasPrefix(line[at:], " ") && slices.ContainsFunc(qualifiers, func(q string) bool { return strings.EqualFold(q, word) }) {
			qualifier = word + "_"
		}
		at++
	}
	return pairs
}

// readValue reads the number that follows a name, and returns how many bytes that has taken, or 0 if there is none.
func readValue(name, text string) (p pair, used int) {
	rest := strings.TrimLeft(text, `'" `)
	switch {
	case strings.HasPrefix(rest, ":") && len(rest) > 1 && isDigit(rest[1]) && !standsAlone(name): // as in cuda:0 and train.py:45
		return p, 0
	case strings.HasPrefix(rest, ":"), strings.HasPrefix(rest, "="):
		rest = rest[1:]
	case strings.HasPrefix(rest, "："):
		rest = rest[len("："):]
	case rest == "" || !isDigit(rest[0]) && rest[0] != '[' && rest[0] != '-' && !strings.HasPrefix(rest, "nan") || !standsAlone(name):
		return p, 0
	}
	rest = strings.TrimLeft(rest, ` '"`)
	if counterRank(strings.ToLower(name)) > 0 {
		rest = strings.TrimLeft(rest, "[ ")
	}
	for _, wrapper := range wrappers {
		rest = strings.TrimPrefix(rest, wrapper)
	}
	value, length := readNumber(rest)
	if length == 0 {
		return p, 0
	}
	p.value, rest = value, rest[length:]
	if after, divided := strings.CutPrefix(rest, "/"); divided {
		p.total, length = readNumber(after)
		rest = after[length:]
	}
	return p, len(text) - len(rest)
}

// standsAlone reports whether a number after that word is its value even with only a space between them.
func standsAlone(name string) bool {
	name = strings.ToLower(name)
	return counterRank(name) > 0 && name != "it" || slices.ContainsFunc([]string{"loss", "acc", "accuracy", "ppl", "f1", "auc"}, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// readNumber returns a length of 0 unless the text begins with a number that is a word of its own. 30ms and 1.2.3 are none.
func readNumber(text string) (value float64, length int) {
	for length < len(text) && (isLetter(text[length]) || isDigit(text[length]) || strings.IndexByte("+-.", text[length]) >= 0) {
		length++
	}
	word := strings.TrimRight(text[:length], ".-")
	isTime := strings.HasPrefix(text[length:], ":") && len(text) > length+1 && isDigit(text[length+1])
	mayBeNumber := word != "" && (!isLetter(word[0]) || len(word) == len("nan") || len(word) == len("Infinity"))
	if isTime || !mayBeNumber {
		return 0, 0
	}
	value, err := strconv.ParseFloat(word, 64)
	if err != nil {
		return 0, 0
	}
	return value, len(word)
}
