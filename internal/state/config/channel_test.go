package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/provider"
)

func loadText(t *testing.T, text string) *Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path, false, provider.Registry{}, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAWrongChannelDoesNotSilenceTheRest(t *testing.T) {
	channels, err := loadText(t, `notify: {a: {url: "${UNSET}"}, lab/all: {url: "https://example.test/hook"}}`).Channels(nil)
	if !msg.VariableUnset.Is(err) || len(channels) != 1 || channels[0].Name != "lab/all" {
		t.Errorf("%v, %v", channels, err)
	}
}

func TestVariablesAreThoseThatTheFileUses(t *testing.T) {
	got := loadText(t, "\ufeff"+`
accounts: {a: {provider: autodl, token: "${TOKEN}"}} # not ${COMMENTED}
notify: {n: {url: "https://${HOST}/${TOKEN}"}}
defaults: {env: [BY_NAME, FIXED=1]}
`).Variables()
	if want := []string{"BY_NAME", "HOST", "TOKEN"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
