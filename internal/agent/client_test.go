//go:build unix

package agent

import (
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent/host"
	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestASchedulersCommandSurvivesAProfileThatEndsInExec(t *testing.T) {
	home := testfiles.Tree{".profile": "echo banner; export SITE=hpc; exec bash\n"}.Write(t, t.TempDir())
	t.Setenv("HOME", home)
	client := Client{Link: Local{System: host.System{Home: home}}}
	out, err := client.Exec(t.Context(), protocol.Line{Text: "echo $SITE; cat", Stdin: "echo the batch script\n", Login: true})
	if err != nil || out.Stdout != "hpc\necho the batch script\n" {
		t.Errorf("got %+v, %v", out, err)
	}
}
