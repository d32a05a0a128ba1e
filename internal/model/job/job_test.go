package job

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-snipe/snipe/bidding"
	"github.com/gpu-snipe/snipe/internal/msg"
	"github.com/gpu-snipe/snipe/internal/testkit/testfiles"
)

func TestFlagsThenJobFileThenDefaults(t *testing.T) {
	dir := testfiles.Tree{
		"jobs/a.yaml": `
type: 4090，3090
max_price: 9
Max-Retries: 30
workdir: ../code
data: [sets:in, /abs]
setup: [conda activate x, pip install y]
env: {LR: 1.10, HF_TOKEN: }
output: runs/best
command: [python, train.py, --epochs, 007]
`,
		"defaults.yaml": "{type: A100, timeout: 1d12h, disk: 100G, gpus: 2-, eager: true}",
	}.Write(t, t.TempDir())
	j, err := Parse("--max-price ¥2.2")
	for _, file := range []string{"jobs/a.yaml", "defaults.yaml"} {
		if err == nil {
			err = j.ApplyFile(filepath.Join(dir, file))
		}
	}
	if err == nil {
		err = j.Settle("/elsewhere", func(name string) (string, bool) { return "from here", name != "CUDA_VISIBLE_DEVICES" })
	}
	if err != nil {
		t.Fatal(err)
	}
	want := &Job{
		Request: Request{
			Types: []string{"4090", "3090"}, MaxPrice: bidding.Money{Amount: 2_200_000, Currency: "CNY"}, MaxRetries: 30, Timeout: 36 * time.Hour,
			Disk: 100 << 30, GPUs: Range{Min: 2}, Eager: true, Hold: 30 * time.Minute, RentAfter: 10 * time.Minute, Settling: 10 * time.Second,
		},
		Workdir: dir + "/code", Data: []string{dir + "/jobs/sets:in", "/abs:"}, Setup: "conda activate x\npip install y",
		Output: "runs/best", OutputTo: dir + "/code/runs/best", Command: []string{"python", "train.py", "--epochs", "007"},
		Keep: 3, Every: 10 * time.Minute, File: dir + "/jobs/a.yaml", Cwd: "/elsewhere",
		Private: Private{Env: []string{"LR=1.10", "HF_TOKEN=from here"}},
	}
	if diff := cmp.Diff(want, &j.Job); diff != "" {
		t.Error(diff)
	}
}

func TestMistakesInAFileShowEvenWhenOverridden(t *testing.T) {
	for text, want := range map[string]string{
		"every: 5":                   "line 1: every: give a length of time",
		"\ngpus: [1, 2]":             "line 2: gpus: it takes one value",
		"max_price: 1\nmax-price: 2": "given twice",
		"chekpoint: out":             "Nearest: checkpoint",
		"version: 2":                 "reads version 1",
		"eager: maybe":               "line 1: eager",
		"type: [[4090]]":             "expected one value",
	} {
		j, _ := Parse("--every 1m --gpus 1")
		err := j.ApplyFile(testfiles.Tree{"j.yaml": text}.Write(t, t.TempDir()) + "/j.yaml")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestBadValues(t *testing.T) {
	for _, line := range []string{
		"--gpus 0", "--gpus 3-2", "--gpus two", "--max-retries -1", "--timeout -1m", "--every 0", "--disk big", "--then burn", "--type a,,b", "--max-price 0", "--tpye a", "--type",
	} {
		if _, err := Parse(line); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}

func TestRequestsThatMakeNoSense(t *testing.T) {
	for line, want := range map[string]*msg.Template{
		"--type a --script none":            msg.BadFile,
		"--type a --from b --fresh -- x":    msg.FlagsClash,
		"--instance a --then release -- x":  msg.FlagsClash,
		"--type a --checkpoint out":         msg.FlagNeeds,
		"--type a --hold 0":                 msg.HoldZero,
		"--type a --name ../b -- x":         msg.BadName,
		"--type a --env A;B=1 -- x":         msg.BadEnvName,
		"--type a --env A -- x":             msg.EnvUnset,
		"--type a --checkpoint out/[x -- x": msg.BadPattern,
	} {
		j, err := Parse(line)
		if err == nil {
			err = j.Settle("/", noVariables)
		}
		if !want.Is(err) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestResultsNeverLandOutsideTheProject(t *testing.T) {
	for output, want := range map[string]string{"/root/x/logs": "/p/logs", "../../etc": "/p/etc", "~/runs": "/p/runs", "..": "/p", "a/b/": "/p/a/b"} {
		j := Job{Request: Request{Types: []string{"a"}}, Command: []string{"x"}, Output: output}
		if err := j.Settle("/p", noVariables); err != nil || j.OutputTo != want {
			t.Errorf("%s lands in %s, %v", output, j.OutputTo, err)
		}
	}
}

func TestABatchScriptFromNotepadIsConverted(t *testing.T) {
	for _, saved := range []string{"\ufeffa\r\n中\r\n", "\xff\xfea\x00\r\x00\n\x00\x2d\x4e\r\x00\n\x00"} {
		j := Job{ScriptFile: "own.sh", Request: Request{Hold: time.Hour}}
		if err := j.Settle(testfiles.Tree{"own.sh": saved}.Write(t, t.TempDir()), noVariables); err != nil || j.Script != "a\n中\n" {
			t.Errorf("%q becomes %q, %v", saved, j.Script, err)
		}
	}
}

func TestABatchScriptMayBeUndecodableOnlyInComments(t *testing.T) {
	for line, refused := range map[string]bool{
		"# GBK": false, "  #GBK # it's": false, `echo "a # b" 'c' # GBK`: false, "#SBATCH --time=1:00 # GBK": false, "##SBATCH -J GBK": false,
		"cd GBK": true, "cd GBK # why": true, "echo ' # GBK'": true, `echo "\" # GBK"`: true, "echo a#GBK": true, "#SBATCH -J GBK": true, "#JSUB -o GBK": true,
	} {
		j, script := Job{ScriptFile: "own.sh", Request: Request{Hold: time.Hour}}, "#!/bin/sh\n"+strings.ReplaceAll(line, "GBK", "\xd6\xd0")+"\n"
		err := j.Settle(testfiles.Tree{"own.sh": script}.Write(t, t.TempDir()), noVariables)
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "line 2: this is not UTF-8 text: save the file as UTF-8") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestAHugeBatchScriptIsRefused(t *testing.T) {
	j := Job{ScriptFile: "own.sh", Request: Request{Hold: time.Hour}}
	err := j.Settle(testfiles.Tree{"own.sh": strings.Repeat("#", largestScript+1)}.Write(t, t.TempDir()), noVariables)
	if err == nil || !strings.Contains(err.Error(), "limit of 4096 KiB") {
		t.Errorf("got %v", err)
	}
}

func TestTheMachinesHomeFolderDoesNotLandUnderATilde(t *testing.T) {
	for _, remote := range []string{"~", "~/"} {
		if got := LandingPlace("project", remote); got != filepath.Join("project", "home") {
			t.Errorf("%s lands in %s", remote, got)
		}
	}
}

func noVariables(string) (string, bool) { return "", false }
