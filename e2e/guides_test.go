//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

// notTyped are the commands that need a person or the system's own services. Each has tests of its own.
var notTyped = []string{"snipe --demo", "snipe service", "snipe code", "snipe open", "snipe ssh-config", "snipe notify feishu", "snipe doctor --rent"}

// answered gives a command what its reader would.
var answered = strings.NewReplacer("snipe login autodl", "echo "+sandbox.Token+" | snipe login autodl", "snipe clean", "snipe clean --yes", "--timeout 7d", "--timeout 1s")

// follow types a page's commands into a shell, one after another, and returns all that they have printed.
func (u *user) follow(page string) (transcript string) {
	u.Helper()
	for _, line := range testfiles.Commands(u, page) {
		if !slices.ContainsFunc(notTyped, func(start string) bool { return strings.HasPrefix(line, start) }) {
			p := u.snipe(0, answered.Replace(line))
			transcript += p.stderr.String() + p.stdout.String()
		}
	}
	u.snipe(0, "snipe stop --all")
	u.wantNoBill()
	return transcript
}

var (
	shownOutput = regexp.MustCompile("(?s)```text\n(.*?)```")
	// varying is a word with a digit or a slash, such as a time, a price, an id or a path.
	varying = regexp.MustCompile(`/[^\n]*?/sand box|[\w.$¥:+=-]*[\d/][\w./:+=,-]*`)
)

func shapeOf(text string) string {
	return strings.Join(strings.Fields(regexp.MustCompile(`#+`).ReplaceAllString(varying.ReplaceAllString(text, "#"), "#")), " ")
}

func TestTheGuidesWorkAndShowWhatIsPrinted(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob("../docs/guides/*/*.md")
	if len(pages) < 22 {
		t.Fatalf("found only %q", pages)
	}
	for _, page := range pages {
		lang, name := filepath.Base(filepath.Dir(page)), filepath.Base(page)
		t.Run(lang+"/"+name, func(t *testing.T) {
			if lang != "en" && !slices.Equal(testfiles.Commands(t, page), testfiles.Commands(t, "../docs/guides/en/"+name)) {
				t.Error("its commands are not those of the English guide")
			}
			if lang != "en" && os.Getenv("SNIPE_TEST_TRANSLATIONS") == "" {
				return
			}
			t.Parallel()
			u := guideUser(t, binary)
			u.env = append(u.env, "SNIPE_LANG="+lang)
			u.prepareFor(name)
			transcript := u.follow(page)
			text, err := os.ReadFile(page)
			must(t, err)
			blocks := shownOutput.FindAllSubmatch(text, -1)
			for _, block := range blocks {
				for line := range strings.Lines(string(block[1])) {
					if !strings.Contains(shapeOf(transcript), shapeOf(line)) {
						t.Fatalf("nothing like %q is in\n%s", line, transcript)
					}
				}
			}
			if len(blocks) == 0 {
				t.Error("it shows no output")
			}
		})
	}
}

func TestTheReadmeWorks(t *testing.T) {
	t.Parallel()
	if transcript := guideUser(t, binary).follow("../README.md"); !strings.Contains(transcript, "trained") {
		t.Error(transcript)
	}
}

// prepareFor does what a guide takes for granted.
func (u *user) prepareFor(guide string) {
	switch guide {
	case "phone.md":
		shell := u.program
		u.program = []string{binary}
		u.scanFeishu()
		u.program = shell
	case "bill.md":
		u.snipe(0, "snipe --name exp1 --type 4090 --workdir . --output results --detach -- python train.py --epochs 100")
		u.snipe(0, "until snipe logs | grep trained; do sleep 0.1; done")
	}
}

// guideUser has the accounts and the store that the manual names, idle cards, and a python and a pip that only pretend.
// Its lab is this computer, and its cluster the stand-in for jsub.
func guideUser(t *testing.T, program string) *user {
	t.Helper()
	stock := sandbox.VastDemoStock(0)
	stock.Timing = sandbox.Timing{}
	u := newUser(t).withSandbox(sandbox.Options{Market: quickMarket(), Vast: stock})
	u.Config = u.BothConfig
	profile, err := filepath.Abs("testdata/jsub/profile")
	must(t, err)
	bin := tree{
		"python": "#!/bin/sh\nmkdir -p out results; echo 1 | tee out/last >results/last; echo trained; echo val_acc=0.9; [ \"$2\" != --epochs ] || exec sleep 600",
		"pip":    "#!/bin/sh",
	}.Write(t, t.TempDir())
	must(t, os.Symlink(program, filepath.Join(bin, "snipe")))
	for _, edit := range [][2]string{
		{"  sandbox:", "  autodl:"}, {"  bucket:", "  folder:"}, {"  cloud:", "  bucket:"},
		{"accounts:", "defaults: {on: autodl, settle: 0, env: ['PATH=" + bin + ":/usr/bin:/bin']}\naccounts:\n  lab: {provider: local}\n" +
			"  hpc: {provider: jsub, queue: gpu, request_gpus: false, poll: 100ms, profile: '" + profile + "'}"},
	} {
		u.editConfig(edit[0], edit[1])
	}
	tree{"train.py": "", "train.sbatch": "#!/bin/sh\ntouch finished"}.Write(t, u.dir)
	u.env = append(append(u.env, "SNIPE_CONFIG="+u.Config, "JSUB="+t.TempDir()), newCards(t, 0, 0).env()...)
	u.program = []string{"sh", "-c", `PATH=$0:$PATH; eval "$1"`, bin}
	return u
}
