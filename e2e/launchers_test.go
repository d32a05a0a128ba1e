//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"
)

const viewerEnded = "only waiting for tail"

// launcher runs a script that may call `./train STATUS SECONDS`.
func launcher(t *testing.T, script string, command ...string) (*user, *process) {
	t.Helper()
	u := multiplexerUser(t, "")
	tree{
		"train":       "#!/usr/bin/env perl\nselect undef, undef, undef, $ARGV[1];\nprint \"trained\\n\";\nkill $ARGV[0], $$ if $ARGV[0] =~ /\\D/;\nexit $ARGV[0];\n",
		"tensorboard": "#!/usr/bin/env perl\nexit 1;\n", "train.sh": script + "\n", "train.log": "",
	}.Write(t, u.dir)
	if command == nil {
		command = []string{"--", "bash", "train.sh"}
	}
	return u, u.start(local(command...)...)
}

func TestTheFailureOfBackgroundWorkIsTheJobs(t *testing.T) {
	needLinux(t)
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		status int
	}{
		"before the launcher ends": {"nohup ./train 3 0 >log 2>&1 &\nsleep 1; cat log", 3},
		"under a strict launcher":  {"set -euxo pipefail\nTOKEN='a s3cret' nohup ./train 3 0 >log 2>&1 &\nsleep 1", 3},
		"of a mistyped program":    {"nohup pyhton train.py >log 2>&1 &\nsleep 1", 127},
		"after the launcher":       {"nohup ./train 3 1 >log 2>&1 &", 3},
		"by a signal":              {"nohup ./train ABRT 1 >log 2>&1 &", 134},
		"in a pipeline":            {"./train 3 1 2>&1 | tee log &", 3},
		"of one among several":     {"./train 0 1.5 &\n./train 4 1 &\n./train 0 0 &", 4},
		"under a bare wait":        {"set -eu\n./train 0 0.5 &\n./train 4 0.3 &\n./train 0 0 &\nwait", 4},
		"after a double fork":      {"(setsid ./train 3 1 &)", 3},
		"under sh":                 {"sh -c 'nohup ./train 3 1 >log 2>&1 &'", 3},
	} {
		t.Run(name, func(t *testing.T) {
			u, p := launcher(t, c.script)
			p.exits(c.status).says("put in the background, failed", "Job failed")
			u.snipe(0, "status").says("failed (")
		})
	}
	t.Run("in a line for bash", func(t *testing.T) {
		_, p := launcher(t, "", "--", "./train 3 0 & sleep 1; ls")
		p.exits(3).says("train, which the command had put in the background")
	})
}

func TestOnlyWorkThatFailedUnnoticedFailsTheJob(t *testing.T) {
	needLinux(t)
	t.Parallel()
	for name, script := range map[string]string{
		"work that succeeds":       "nohup ./train 0 0 &\nnohup ./train 0 1.5 &\nsleep 0.5",
		"a helper that fails":      "nohup ./tensorboard --logdir x >log 2>&1 &\n./train 0 0.5",
		"a failure that is caught": "./train 3 0.2 &\nwait $! || ./train 0 0",
		"a monitor that is killed": "./train 0 600 &\n./train 0 0.5\nkill $!; sleep 0.2",
		"a kill in the last line":  "./train 0 600 &\n./train 0 0.5\nkill $!",
		"a bare wait":              "set -eu\nwait\n./train 0 0 &\n./train 0 0.5 | cat | ./train 0 1 &\nsleep 0.2; wait",
		"a wait that a trap ends":  "trap : USR1\n./train 0 1 &\n(sleep 0.3; kill -USR1 $$; sleep 0.5) &\nwait && exit 9\nwait",
		"waits in subshells":       "./train 0 1.5 &\nf() { ./train 0 0.1 & wait; }\nx=$(f); y=$(wait); (wait); wait | cat; f | cat\nwait",
		"a second try":             "echo './train 3 0 & sleep 0.5; exit 1' >try.sh\nbash try.sh || ./train 0 0",
	} {
		t.Run(name, func(t *testing.T) {
			_, p := launcher(t, script)
			p.exits(0).says("Job finished")
		})
	}
	t.Run("what the setup started", func(t *testing.T) {
		_, p := launcher(t, "", "--setup", "./train 3 0 & ./train 3 0.5 &", "--", "./train 0 1; true")
		p.exits(0).says("Job finished")
	})
}

func TestALauncherThatFollowsItsLogEndsWithItsWork(t *testing.T) {
	needLinux(t)
	t.Parallel()
	t.Run("in success", func(t *testing.T) {
		u, p := launcher(t, "nohup ./train 0 2 >train.log 2>&1 &\ntail -f train.log\ntouch after")
		p.exits(0).says(viewerEnded, "Job finished", "trained")
		_, err := os.Stat(u.dir + "/after")
		must(t, err)
	})
	t.Run("in failure", func(t *testing.T) {
		_, p := launcher(t, "set -e\nnohup ./train 3 2 >train.log 2>&1 &\ntail -f train.log")
		p.exits(3).says(viewerEnded, "Job failed")
	})
	t.Run("in a way that bash does not tell", func(t *testing.T) {
		_, p := launcher(t, "nohup ./train KILL 2 >train.log 2>&1 &\ntail -f train.log")
		p.exits(0).says(viewerEnded, statusUnknown)
	})
	t.Run("as the trainer's parent", func(t *testing.T) {
		_, p := launcher(t, "nohup ./train 0 4 >train.log 2>&1 &\nexec tail -f train.log")
		p.exits(0).says(viewerEnded, "Job finished", "trained")
	})
}

// tmux tells no status, so the trainer may have crashed.
func TestAStepThatMayHaveBeenCutShortIsNotSavedAsWhole(t *testing.T) {
	needLinux(t)
	u := multiplexerUser(t, "tmux")
	tree{"crash.sh": `mkdir -p out/checkpoint-1 out/checkpoint-2; cd out
for file in 1/trainer_state.json 1/optimizer.pt 1/training_args.bin 2/optimizer.pt 2/training_args.bin; do echo '{}' >checkpoint-$file; done
sleep 1; exit 1
`}.Write(t, u.dir)
	store := "file://" + t.TempDir()
	p := u.snipe(0, local("--name", "exp", "--checkpoint", "out", "--store", store, "--", "tmux new -d 'sh crash.sh'; tmux new -d")...)
	if p.says("checkpoint-2", statusUnknown); strings.Contains(p.stderr.String(), "Job finished") {
		t.Errorf("it said:\n%s", &p.stderr)
	}
}

func TestOnlyAKnownSuccessIsReleased(t *testing.T) {
	needLinux(t)
	u := sandboxUser(t)
	release := func(status int, line string) *process {
		return u.snipe(status, "--type", "4090", "--hold", "0", "--then", "release", "--", line)
	}
	release(3, "(sleep 1; exit 3) &").says("only stopped, not released")
	release(0, "perl -e 'sleep 1; kill 9, $$' &").says(statusUnknown, "only stopped, not released")
	release(0, "perl -e 'sleep 1' &").says("off and released")
}
