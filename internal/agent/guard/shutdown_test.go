package guard

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
	"github.com/gpu-snipe/snipe/provider"
)

func TestAMachinesOwnKeyIsFoundWhereLoginsLackIt(t *testing.T) {
	call := &provider.Call{KeyEnv: "POD_KEY", EnvFiles: []string{"/proc/1/environ", "/etc/variables"}}
	for want, files := range map[string]testfiles.Tree{
		"first":  {"proc/1/environ": "MY_POD_KEY=no\x00POD_KEY=first\x00", "etc/variables": "export POD_KEY=no\n"},
		"second": {"proc/1/environ": "A=b\x00", "etc/variables": "export POD_KEY_2=\"no\"\nexport POD_KEY=\"second\"\n"},
		"":       {},
	} {
		var a offSwitch
		a.RootDir, a.Getenv = t.TempDir(), func(string) string { return "" }
		files.Write(t, a.RootDir)
		if a.ownKey(call) != want {
			t.Errorf("got %q, want %q", a.ownKey(call), want)
		}
	}
}
