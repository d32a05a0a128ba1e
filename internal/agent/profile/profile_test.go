//go:build unix

package profile

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestAProfileThatHangs(t *testing.T) {
	for name, c := range map[string]struct {
		profile, want string
	}{
		"in a command, which is ended": {"export BEFORE=1; sleep 600; export AFTER=2", "1 2"},
		"in the shell itself":          {"export BEFORE=1; case $- in *i*) while :; do read -r _; done;; esac", "1 "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := testfiles.Tree{".profile": c.profile, ".bashrc": "export BEFORE=1"}.Write(t, t.TempDir())
			env := Environment{"HOME": home, "SHELL": Bash(), "PATH": os.Getenv("PATH")}
			login := Read(t.Context(), Request{Env: env, Dir: t.TempDir(), Timeout: 8 * time.Second})
			defer login.Close()
			if got := login.Env["BEFORE"] + " " + login.Env["AFTER"]; got != c.want {
				t.Errorf("the login has %q, want %q", got, c.want)
			}
			if login.Problem == nil || !strings.Contains(login.Problem.Error(), "had not finished after 8s") {
				t.Errorf("the problem is %v", login.Problem)
			}
		})
	}
}

func TestTheImagesFoldersComeBetweenTheProfilesAndTheSystems(t *testing.T) {
	got := mergePath("/venv/bin:/usr/bin:/bin", "/opt/conda/bin:/venv/bin:/usr/local/cuda/bin:/usr/bin:/opt/tools")
	if want := "/venv/bin:/opt/conda/bin:/usr/local/cuda/bin:/usr/bin:/bin:/opt/tools"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnImagesCredentialsAreLeftOut(t *testing.T) {
	image := Image(Parse(strings.Fields("RUNPOD_API_KEY=1 JUPYTER_PASSWORD=1 PanelToken=1 AWS_SECRET_ACCESS_KEY=1 HOME=/ TOKENIZERS_PARALLELISM=0 LD_LIBRARY_PATH=/lib")))
	if got := strings.Join(image.Entries(), " "); got != "LD_LIBRARY_PATH=/lib TOKENIZERS_PARALLELISM=0" {
		t.Errorf("the image has %s", got)
	}
}
