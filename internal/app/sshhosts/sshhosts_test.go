package sshhosts

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent/remote"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func windowsClient(t *testing.T) (c Client, profile string) {
	profile = t.TempDir()
	return Client{
		Identity: remote.Identity(filepath.Join(profile, "AppData", "snipe")), config: configIn(profile),
		syntax: remote.WindowsSyntax{Profile: profile}, proxy: []string{"C:/Program Files/100%/snipe.exe", ProxyWord},
	}, profile
}

func TestTheIncludeComesFirstAndGoesWithoutATrace(t *testing.T) {
	const ours = includeComment + "\nInclude ~/AppData/snipe/ssh_config\n"
	for name, c := range map[string]struct{ before, installed, after string }{
		"an empty file":             {"", ours, ""},
		"no end of line":            {"Host a", ours + "Host a", "Host a"},
		"a byte order mark":         {byteOrderMark + "Host a\n", byteOrderMark + ours + "Host a\n", byteOrderMark + "Host a\n"},
		"an editor's host above it": {"Host a\n" + ours, ours + "Host a\n", "Host a\n"},
	} {
		client, profile := windowsClient(t)
		testfiles.Tree{".ssh/config": c.before}.Write(t, profile)
		wasInstalled := client.Installed()
		for range 2 {
			_, err := client.Install(nil)
			must(t, err)
		}
		want := testfiles.Tree{"config": c.installed}
		if c.before != "" {
			want["config.snipe-backup-1"] = c.before
		}
		if got := testfiles.Read(t, profile+"/.ssh"); wasInstalled || !client.Installed() || !maps.Equal(got, want) {
			t.Errorf("%s: installed as %q", name, got)
		}
		found, err := client.Uninstall()
		if got := testfiles.Read(t, profile+"/.ssh")["config"]; !found || err != nil || got != c.after || client.HasEntries() {
			t.Errorf("%s: %q is left: %v", name, got, err)
		}
	}
}

func TestALinkedConfigurationStaysALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	client, profile := windowsClient(t)
	testfiles.Tree{"dotfiles/ssh": "Host a\n", ".ssh/config": "-> ../dotfiles/ssh"}.Write(t, profile)
	_, err := client.Install(nil)
	must(t, err)
	if data, _ := os.ReadFile(profile + "/dotfiles/ssh"); !strings.Contains(string(data), "Include") {
		t.Errorf("the link's target has %q", data)
	}
}

func TestAConfigurationThatCannotBeChangedGetsTheLineToAdd(t *testing.T) {
	client, profile := windowsClient(t)
	testfiles.Tree{".ssh/config": "\xff\xfeH\x00"}.Write(t, profile)
	if _, err := client.Install(nil); !msg.IncludeByHand.Is(err) || !strings.Contains(err.Error(), "Include ~/AppData") || !client.HasEntries() {
		t.Errorf("got %v", err)
	}
}

func TestEntriesOnWindows(t *testing.T) {
	client, _ := windowsClient(t)
	entries := client.Entries([]Host{Rental{"dev", "root"}, Rental{"odd", "a\nHost *"}})
	for _, line := range []string{`ProxyCommand "C:/Program Files/100%%/snipe.exe" ssh-proxy dev`, "IdentityFile ~/AppData/snipe/id_ed25519"} {
		if !strings.Contains(entries, "  "+line+"\n") || strings.Count(entries, "\nHost ") != 1 {
			t.Errorf("want %s, for one host, in\n%s", line, entries)
		}
	}
}
