package cli

import (
	"runtime"
	"strings"
	"testing"
)

func TestTheVersionIsACommandAndAFlag(t *testing.T) {
	for _, word := range []string{"version", "--version"} {
		if out, errs, status := typeIn(nil, word); status != 0 || !strings.HasPrefix(out, "snipe ") || !strings.Contains(out, runtime.Version()) {
			t.Errorf("%s: status %d, %s%s", word, status, out, errs)
		}
	}
}
