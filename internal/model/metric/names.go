package metric

import (
	"regexp"
	"strings"
	"unicode"
)

// normal returns a name in small letters, with one underscore for whatever stands between its words.
func normal(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
}

// SameName reports whether two spellings name one metric, as val/acc and Val_Acc do.
func SameName(a, b string) bool { return a == b || normal(a) == normal(b) }

var (
	rising  = regexp.MustCompile(`(^|_)(acc\d*|accuracy|f1|map\d*|ap\d*|auc|auroc|m?iou|dice|bleu|rouge\w?|psnr|ssim|precision|recall|top\d|reward|return|score|r2)($|_)`)
	falling = regexp.MustCompile(`loss|(^|_)(err|error|ppl|perplexity|r?mse|mae|[wc]er|fid|nll)($|_)`)
)

// HigherIsBetter reports whether a name is usually that of a metric to be maximized.
func HigherIsBetter(name string) bool {
	return rising.MatchString(normal(name)) && !falling.MatchString(normal(name))
}

// IsScore reports whether a name is that of a usual measure of how good a model is.
func IsScore(name string) bool {
	return rising.MatchString(normal(name)) || falling.MatchString(normal(name))
}

// isLoss leaves out the best loss so far, which scripts begin at infinity, and the loss scale of mixed precision.
func isLoss(name string) bool {
	name = normal(name)
	return strings.Contains(name, "loss") && !strings.Contains(name, "best") && !strings.Contains(name, "min_") && !strings.Contains(name, "scale")
}

func isHeldOut(name string) bool {
	name = "_" + normal(name)
	return strings.Contains(name, "_val") || strings.Contains(name, "_eval") || strings.Contains(name, "_dev")
}
