package upkeep

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/config"
	"github.com/gpu-snipe/snipe/internal/testfiles"
	"github.com/gpu-snipe/snipe/provider"
)

func TestAMalformedKeepAliveIsRefusedWithItsLine(t *testing.T) {
	for _, value := range []string{"yes", "my-box", "[[a]]"} {
		dir := t.TempDir()
		testfiles.Tree{"config.yaml": "accounts:\n  a: {provider: autodl, keep_alive: " + value + "}\n"}.Write(t, dir)
		if _, err := config.Load(filepath.Join(dir, "config.yaml"), false, provider.Registry{}, nil); err == nil || !strings.Contains(err.Error(), "line 2: keep_alive: write true, false or a list") {
			t.Errorf("%s: got %v", value, err)
		}
	}
}
